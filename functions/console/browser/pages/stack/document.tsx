import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { stringify } from 'yaml'
import type { StackView } from '../../../../../core/model/record.ts'
import { printable } from '../../../../../core/render/text.ts'
import { route } from '../../lib/api.ts'
import { useResource } from '../../lib/use-resource.ts'
import { Button, Copy } from '../../parts/button.tsx'
import { Card } from '../../parts/page.tsx'
import { Loaded } from '../../parts/states.tsx'

/** It can be long, so it is read only when it is asked for. */
export function StackDocument({ stack }: { stack: StackView }): VNode {
  const [isShown, setShown] = useState(false)
  const aside = (
    <Button label={`${isShown ? 'Hide' : 'Show'} the document`} onClick={() => setShown(!isShown)}>
      {isShown ? 'Hide' : 'Show'}
    </Button>
  )
  return (
    <Card title="Document" aside={aside}>
      {isShown ? (
        <Text stack={stack} />
      ) : (
        <p class="body muted">Revision {stack.revision}, as the request that would leave the stack as it is.</p>
      )}
    </Card>
  )
}

function Text({ stack: { name, updatedAt } }: { stack: StackView }): VNode {
  const document = useResource<object>(route`/v1/stacks/${name}/document`, { reloadsOn: updatedAt })
  const text = stringify(document.data, { lineWidth: 0 }) ?? ''
  return (
    <Loaded of={document}>
      {() => (
        <>
          <pre class="body">{printable(text)}</pre>
          <p class="foot">
            <Copy text={text} what="the document" />
            {text.includes('fn::hidden') && 'Each fn::hidden stands for a secret, which is neither shown nor copied.'}
          </p>
        </>
      )}
    </Loaded>
  )
}
