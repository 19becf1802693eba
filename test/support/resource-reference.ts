import { shapeOf } from '../../core/input/shape.ts'
import { shortType } from '../../core/pulumi.ts'
import { DATA_SOURCES, RESOURCES } from '../../stacks/catalog.ts'

const INTRODUCTION = `# Resources and data sources

Types and property names are those of Pulumi's Nomad and Consul providers; [documents.md](documents.md) lists where the
behaviour differs. A reference to a resource can read its inputs, its outputs, \`id\` and \`urn\`.

This page is generated from the schemas by \`npm test -- docs --update\`.
`

function typeOf(shape) {
  if (shape.enum) return shape.enum.map((choice) => `\`${choice}\``).join(', ')
  if (shape.compare === 'duration') return 'duration'
  if (shape.type === 'array') return `${shape.compare === 'set' ? 'set' : 'list'} of ${typeOf(shape.items)}`
  return shape.type === 'object' && !shape.properties ? `map of ${typeOf(shape.additionalProperties)}` : shape.type
}

function rows(shape, isResource, prefix = '') {
  return Object.entries(shape.properties ?? {}).flatMap(([name, field]) => {
    if (field.refused) return []
    const notes = [
      shape.required?.includes(name) && 'Required',
      isResource && field.replaces && 'Replaces',
      field.default && typeof field.default !== 'object' && `Default \`${field.default}\``,
      field.description,
    ]
    const row = `| \`${prefix}${name}\` | ${typeOf(field)} | ${notes.filter(Boolean).join('. ')} |`
    return [
      row,
      ...(field.items
        ? rows(field.items, isResource, `${prefix}${name}[].`)
        : rows(field, isResource, `${prefix}${name}.`)),
    ]
  })
}

function outline(shape) {
  return Object.entries(shape.properties ?? {}).map(([name, field]) => {
    const inner = outline(field.items ?? field).join(', ')
    const notes = [
      field.secret && 'secret',
      field.description?.replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase()),
      inner,
    ]
    const note = notes.filter(Boolean).join('; ')
    return `\`${name}\`${note && ` (${note})`}`
  })
}

export function resourceReference() {
  const sections = [...RESOURCES, ...DATA_SOURCES].map(({ type, description, inputs, outputs, autoname, write }) => {
    const gives = outline(shapeOf(outputs)).join(', ')
    return [
      `## ${shortType(type)}\n`,
      `${description}${autoname ? ` A \`${autoname}\` that is left out is made up from the resource's own.` : ''}\n`,
      '| Input | Type | Notes |\n|---|---|---|',
      ...rows(shapeOf(inputs), write),
      gives && `\nOutputs: ${gives}.\n`,
    ].join('\n')
  })
  return [INTRODUCTION, ...sections].join('\n')
}
