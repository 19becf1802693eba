import type { Button, KnownBlock, PlainTextElement } from '@slack/web-api'
import { printable } from '../../core/render/text.ts'
import { unicodeEscape } from '../../core/util/json.ts'
import { shorten } from '../../core/util/shorten.ts'

// Every piece of a message is made here, within Slack's limits, and so that no text can mention, link or format.

export interface Message {
  /** For notifications. It holds nothing but our words and checked names. */
  text: string
  blocks: KnownBlock[]
}

export type Click =
  'approve' | 'reject' | 'decide' | 'promote' | 'cancel' | 'repair' | 'snooze' | 'destroy' | 'keep' | 'new'

const SECTION = 3000
const FENCE = '```'
/** Slack refuses a message whose blocks come to about 13,000 characters of JSON, though it documents no such limit. */
const MOST_CODE_BYTES = 8000
const LONGEST_LINE = 500

export function plain(text: string, most = SECTION): PlainTextElement {
  return { type: 'plain_text', text: shorten(printable(text), most) || ' ', emoji: false }
}

export function header(text: string): KnownBlock {
  return { type: 'header', text: plain(text, 150) }
}

export function section(text: string, accessory?: Button): KnownBlock {
  return { type: 'section', text: plain(text), accessory }
}

export function context(text: string, link?: { url: string | undefined; label: string }): KnownBlock {
  const linked = link?.url ? [markup(`<${escaped(link.url)}|${link.label}>`)] : []
  return { type: 'context', elements: [plain(text), ...linked] }
}

/** `values` come back with the click. None may hold a space. */
export function button(click: Click, label: string, values: (string | number)[], style?: Button['style']): Button {
  return { type: 'button', action_id: click, text: plain(label, 75), value: values.join(' '), style }
}

export function buttons(...elements: Button[]): KnownBlock[] {
  return elements.length > 0 ? [{ type: 'actions', elements }] : []
}

/** Lines in fixed width. If anything has to be cut, it says so, with `whole` for where to see it all. */
export function code(lines: string[], whole: { url?: string; command?: string } = {}): KnownBlock[] {
  const sections: string[] = []
  let [shown, bytes, isShortened] = [0, 0, false]
  for (const line of lines.map(printable)) {
    // Nothing else ends a block of code. The longest escape takes six characters, so any line fits in a section.
    const text = `${escaped(shorten(line, LONGEST_LINE - 2)).replaceAll('`', unicodeEscape)}\n`
    const fits = (sections.at(-1)?.length ?? SECTION) + text.length <= SECTION - 2 * FENCE.length - 1
    bytes += Buffer.byteLength(JSON.stringify(text))
    if (bytes > MOST_CODE_BYTES) break
    sections.push((fits ? sections.pop() : '') + text)
    isShortened ||= line.length > LONGEST_LINE - 2
    shown++
  }
  const blocks = sections.map((text): KnownBlock => ({ type: 'section', text: markup(`${FENCE}\n${text}${FENCE}`) }))
  if (shown === lines.length && !isShortened) return blocks
  const what = shown < lines.length ? `${lines.length - shown} more lines do not fit here.` : 'Long lines are cut here.'
  const how = !whole.url && whole.command ? ` This shows it all: ${whole.command}` : ''
  return [...blocks, context(`✂️ ${what}${how}`, { url: whole.url, label: 'See it all' })]
}

export function say(text: string, ...more: KnownBlock[]): Message {
  return { text: 'stackhand has answered', blocks: [section(text), ...more] }
}

function markup(text: string): { type: 'mrkdwn'; text: string; verbatim: true } {
  return { type: 'mrkdwn', text, verbatim: true }
}

function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}
