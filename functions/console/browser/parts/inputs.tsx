import type { VNode } from 'preact'
import type { RequestRecord, StackView } from '../../../../core/model/record.ts'
import { printable } from '../../../../core/render/text.ts'
import { Badge } from './badge.tsx'
import { Facts } from './page.tsx'

type Inputs = NonNullable<RequestRecord['inputs']>

function valueText(value: unknown): string {
  return printable(typeof value === 'string' ? value || '""' : JSON.stringify(value))
}

export function describeTemplate({ name, version, versionBefore }: NonNullable<Inputs['template']>): string {
  return versionBefore ? `${name}, upgraded from ${versionBefore} to ${version}` : `${name} (${version})`
}

export function TemplateUse({ template, outdated }: Pick<StackView, 'template' | 'outdated'>): VNode {
  return (
    <>
      {template && describeTemplate(template)} {outdated && <Badge tone="warn">Outdated</Badge>}
    </>
  )
}

/** A request's parameters or variables, with those that change first. */
export function InputValues({ values }: Pick<Inputs, 'values'>): VNode | null {
  const sorted = values.toSorted((a, b) => Number(!a.changed) - Number(!b.changed))
  const shown = sorted.map(({ name, value, changed, before }) => [
    printable(name),
    <code key={name}>
      {before !== undefined && <del>{valueText(before)}</del>}
      {before !== undefined && ' → '}
      {changed ? <ins>{valueText(value)}</ins> : valueText(value)}
    </code>,
  ])
  return shown.length > 0 ? <Facts of={Object.fromEntries(shown)} /> : null
}
