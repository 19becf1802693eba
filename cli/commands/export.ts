import { Scalar, type ScalarTag, stringify } from 'yaml'
import { isAsTyped, scalarText } from '../../core/input/as-typed.ts'
import { HIDDEN_VALUE } from '../../core/model/request.ts'
import { printable } from '../../core/render/text.ts'
import { connectClient } from '../connect.ts'
import { printAside, printJson } from '../terminal.ts'

/** Writes `1.10` and `007` as they were typed. */
const AS_TYPED: ScalarTag = {
  tag: '!asTyped',
  default: true,
  identify: isAsTyped,
  createNode: (_schema, value) => new Scalar(value),
  resolve: (text) => text,
  stringify({ value }) {
    const text = scalarText(value) ?? ''
    return /^[\w.+-]+$/.test(text) ? text : JSON.stringify(value)
  },
}

export async function exportStack(
  stack: string,
  { json, reveal }: { json?: boolean; reveal?: boolean },
): Promise<void> {
  const document = await connectClient().get(
    `/v1/stacks/${encodeURIComponent(stack)}/document?reveal=${Boolean(reveal)}`,
  )
  if (JSON.stringify(document).includes(JSON.stringify(HIDDEN_VALUE)))
    printAside('note: secrets are left out as fn::hidden; fill them in before you apply this, or export with --reveal')
  if (json) return printJson(document)
  const text = stringify(document, {
    lineWidth: 0,
    aliasDuplicateObjects: false,
    customTags: (tags) => [AS_TYPED, ...tags],
  })
  process.stdout.write(process.stdout.isTTY ? printable(text) : text)
}
