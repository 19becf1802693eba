export const code = (text) => `\`${text}\``

export function table(head, rows) {
  const line = (cells) => `| ${cells.map((cell) => String(cell ?? '').replaceAll('|', '\\|')).join(' | ')} |`
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n')
}

/** Writes anew what stands between `<!-- generated: NAME -->` and `<!-- end -->`. A page has to have every block. */
export function withBlocks(page, blocks) {
  return Object.entries(blocks).reduce((text, [name, block]) => {
    const start = text.indexOf(`<!-- generated: ${name} -->`)
    if (start < 0) throw new Error(`the page has no place for the block "${name}"`)
    return `${text.slice(0, start)}<!-- generated: ${name} -->\n${block}\n${text.slice(text.indexOf('<!-- end -->', start))}`
  }, page)
}

export function typeOf(shape) {
  if (shape.enum) return shape.enum.map(code).join(', ')
  if (shape.compare === 'duration') return 'duration'
  if (shape.compare === 'bytes') return 'size'
  if (!shape.type) return 'any'
  if (shape.type === 'array') return `${shape.compare === 'set' ? 'set' : 'list'} of ${typeOf(shape.items)}`
  return shape.type === 'object' && !shape.properties ? `map of ${typeOf(shape.additionalProperties)}` : shape.type
}
