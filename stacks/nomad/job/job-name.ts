import { attributeOf, literalText, type Statement, statementsOf } from '../../../core/input/hcl.ts'
import { own } from '../../../core/util/json.ts'
import { fileVariables, type JobSource, jsonJob } from './source.ts'

/** Whether text is a job file, as opposed to a request that may have one inside. */
export function isJobFile(text: string): boolean {
  return (
    Boolean(jsonJob(text)?.TaskGroups) || /^(job|variables?|locals)\b[^\n:=]*\{/.test(statementsOf(text)[0]?.code ?? '')
  )
}

/** A job's namespace and ID, found without a server. Gives nothing unless each is a plain string, or a variable that is one. */
export function jobNameIn({ jobspec, hcl2 }: JobSource): { namespace: string; id: string } | undefined {
  const json = jsonJob(jobspec)
  if (json) return { namespace: json.Namespace || 'default', id: json.ID || String(json.Name) }
  const blocks = statementsOf(jobspec).map(blockOf)
  const find = (type: string, label?: string): Block | undefined =>
    blocks.find((block) => block.type === type && (label === undefined || block.label === label))

  function textOf(expression: string): string | undefined {
    const [, bare, name = bare] = /^(?:var\.([\w-]+)|"\$\{var\.([\w-]+)\}")$/.exec(expression) ?? []
    if (name === undefined) return literalText(expression)
    const given = own(hcl2.vars, name)
    if (typeof given === 'string') return given
    const written = own(fileVariables(hcl2), name) ?? find('variable', name)?.attributes.get('default')
    return literalText(written ?? find('variables')?.attributes.get(name) ?? '')
  }

  const job = find('job')
  const namespace = textOf(job?.attributes.get('namespace') ?? '"default"')
  const id = job?.attributes.has('id') ? textOf(job.attributes.get('id') ?? '') : job?.label
  return namespace === undefined || !id ? undefined : { namespace: namespace || 'default', id }
}

interface Block {
  type: string | undefined
  label: string | undefined
  attributes: Map<string, string>
}

function blockOf({ text, code }: Statement): Block {
  const [head = '', type, label = ''] = /^(\w+)\s*("_*"|[\w-]*)\s*\{/.exec(code) ?? []
  const written = text.slice(head.lastIndexOf(label), head.lastIndexOf(label) + label.length)
  const inside = statementsOf(text.slice(head.length, -1)).map(attributeOf)
  return {
    type,
    label: written.startsWith('"') ? literalText(written) : written,
    attributes: new Map(inside.filter((attribute) => attribute !== undefined)),
  }
}
