import type { ComponentChildren, VNode } from 'preact'
import { HIDDEN } from '../../../../core/crypto/secrets.ts'
import { printable } from '../../../../core/render/text.ts'
import { filterValues } from '../../../../core/util/json.ts'
import { Copy } from './button.tsx'
import { Card } from './page.tsx'

type Values = Record<string, unknown>

export const hasSecrets = (value: unknown): boolean => JSON.stringify(value).includes(JSON.stringify(HIDDEN))

export function Outputs({
  values,
  aside,
  children,
}: {
  values: Values
  aside?: ComponentChildren
  children?: ComponentChildren
}): VNode {
  const entries = Object.entries(values)
  const plain = filterValues(values, (value) => !hasSecrets(value))
  const which = hasSecrets(values) ? 'all but the secrets' : 'all'
  const all = Object.keys(plain).length > 0 && (
    <Copy text={JSON.stringify(plain, null, 2)} what={`${which} as JSON`}>
      {`Copy ${which}`}
    </Copy>
  )
  return (
    <Card
      title="Outputs"
      aside={
        <>
          {aside}
          {all}
        </>
      }
    >
      {entries.length === 0 && <p class="body muted">This stack has no outputs.</p>}
      <dl class="outputs">
        {entries.map(([name, value]) => {
          const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2)
          return (
            <div key={name}>
              <dt>{printable(name)}</dt>
              {value === HIDDEN ? (
                <dd class="muted">•••••••• secret</dd>
              ) : (
                <dd>
                  <code>{printable(text)}</code>
                  {!hasSecrets(value) && <Copy text={text} what={name} />}
                </dd>
              )}
            </div>
          )
        })}
      </dl>
      {children}
    </Card>
  )
}
