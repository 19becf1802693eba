import type { ComponentChildren, VNode } from 'preact'
import { useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks'
import type { Permission } from '../../../../core/model/roles.ts'
import { post } from '../lib/api.ts'
import { lastSeen } from '../lib/location.ts'
import { useCan, useMe } from '../lib/me.ts'
import { useAction } from '../lib/use-action.ts'
import { Button } from './button.tsx'
import { Failure, Notice } from './states.tsx'

const SECTIONS: [title: string, path: string, needs?: Permission][] = [
  ['Overview', '/'],
  ['Catalog', '/catalog'],
  ['Stacks', '/stacks', 'read'],
  ['Requests', '/requests'],
  ['Rollouts', '/rollouts'],
  ['Audit', '/audit', 'audit'],
  ['Tokens', '/tokens', 'tokens'],
  ['Sessions', '/sessions', 'tokens'],
]

/** What is around every page. */
export function Frame({ path, children }: { path: string; children: ComponentChildren }): VNode {
  const [me, can, signingOut] = [useMe(), useCan(), useAction()]
  const main = useRef<HTMLElement>(null)
  const shown = useRef(path)
  useLayoutEffect(() => {
    if (shown.current === path) return
    shown.current = path
    // As a real load would, so that a keyboard or a screen reader starts at the new page.
    main.current?.focus({ preventScroll: true })
  }, [path])
  // A real load, so that nothing of this person's stays in memory.
  const signOut = (): Promise<void> => post('/auth/logout').then(() => location.assign('/sign-in'))

  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <header class="bar">
        <a class="brand" href="/">
          <img src="/assets/icon.svg" alt="" width="22" height="22" />
          stackhand
        </a>
        <nav aria-label="Sections">
          {SECTIONS.filter(([, , needs]) => !needs || can(needs)).map(([title, href]) => (
            <a key={href} href={lastSeen(href)} aria-current={`/${path.split('/')[1]}` === href ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <div class="who">
          <span title={`Roles: ${me.roles.join(', ')}`}>{me.name}</span>
          <Button kind="quiet" onClick={() => signingOut.run(signOut)}>
            Sign out
          </Button>
        </div>
      </header>
      <main id="main" tabIndex={-1} ref={main}>
        <Failure error={signingOut.error} />
        <Guard key={path}>{children}</Guard>
      </main>
    </>
  )
}

function Guard({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error] = useErrorBoundary(reportError)
  if (!error) return children
  return (
    <Notice tone="bad" title="The console cannot show this page">
      Load it again, since stackhand may have been upgraded. The cause: {String(error)}
    </Notice>
  )
}
