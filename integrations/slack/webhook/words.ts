import { suggest } from '../../../core/input/suggest.ts'
import { badRequest } from '../../../core/util/errors.ts'

/** A slash command, as it was meant. */
export interface Words {
  /** In lower case. */
  verb: string
  args: string[]
  values: Record<string, string>
  options: Partial<Record<Option, string>>
}

const OPTIONS = ['target', 'ttl', 'reason', 'for', 'resource', 'group', 'payload'] as const
export type Option = (typeof OPTIONS)[number]

/** A quote counts only where a word or value starts and ends, so that "don't" is a word. */
const QUOTED = `["“”„«](.*?)["“”»](?=\\s|$)|['‘’‚](.*?)['‘’](?=\\s|$)`
/** A list or map may have spaces in it, so it runs to the bracket before the next value or option. */
const BRACKETED = '(?<==\\s*)([[{].*?[\\]}])(?=\\s+(?:[\\w.-]+\\s*=|--|[—–])|\\s*$)'
const WORD = new RegExp(`(?:([^\\s="'“”‘’]+)(?:\\s+=\\s*|=))?(?:${QUOTED}|${BRACKETED}|(\\S*))\\s*`, 'sy')
/** Phones and Macs turn two hyphens into a dash. */
const DASHES = /^(?:--|[—–])(?=\w)/

export function wordsOf(typed: string): Words {
  const text = unmangled(typed).trim()
  const found: Omit<Words, 'verb'> = { args: [], values: {}, options: {} }
  let option: Option | undefined
  for (let at = 0; at < text.length; at = WORD.lastIndex) {
    WORD.lastIndex = at
    const [, name, double, single, bracketed, bare] = WORD.exec(text) ?? []
    if (/^["“„«]/.test(bare ?? '')) throw badRequest('a quote is not closed')
    const value =
      double ?? single ?? bracketed?.replace(/[“”„]/g, '"').replace(/(?<!\p{L})[‘’]|[‘’](?!\p{L})/gu, "'") ?? bare ?? ''
    if (option) [found.options[option], option] = [name === undefined ? value : `${name}=${value}`, undefined]
    else if (name === undefined && DASHES.test(bare ?? '')) option = optionNamed(value)
    else if (name === undefined) found.args.push(value)
    else if (DASHES.test(name)) found.options[optionNamed(name)] = value
    else if (Object.hasOwn(found.values, name)) throw badRequest(`"${name}" is given twice`)
    else found.values = { ...found.values, [name]: value }
  }
  if (option) throw badRequest(`--${option} needs a value`)
  return { verb: found.args.shift()?.toLowerCase() ?? 'help', ...found }
}

/** Undoes what Slack does to typed text: links, entities, and the backticks of something pasted as code. */
function unmangled(text: string): string {
  return text
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (whole, target: string, label?: string) => {
      if (/^[@#!]/.test(target))
        return target.charAt(0).replace('!', '@') + (label?.replace(/^[@#]/, '') ?? target.slice(1))
      return /^(https?|mailto|tel):/i.test(target) ? (label ?? target) : whole
    })
    .replace(/&(lt|gt|amp);/g, (_entity, name: 'lt' | 'gt' | 'amp') => ({ lt: '<', gt: '>', amp: '&' })[name])
    .replace(/[\u200b\u2060\ufeff]/g, '')
    .replace(/(?<=^|[\s=])(`+)([^`]+)\1(?=\s|$)/g, '$2')
}

function optionNamed(written: string): Option {
  const name = written.replace(DASHES, '').toLowerCase()
  const option = OPTIONS.find((known) => known === name)
  if (option) return option
  throw badRequest(`there is no option --${name}${suggest(name, OPTIONS)}`)
}
