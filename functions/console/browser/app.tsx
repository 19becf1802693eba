import type { VNode } from 'preact'
import { useEffect } from 'preact/hooks'
import type { Me } from '../../../services/access/tokens.ts'
import { localPath } from '../../auth/protocol.ts'
import { SESSION_ENDED } from './lib/api.ts'
import { amendHistoryEntry, historyEntry } from './lib/history-entry.ts'
import { navigate, useLocation } from './lib/location.ts'
import { MeContext } from './lib/me.ts'
import { useResource } from './lib/use-resource.ts'
import { SignIn } from './pages/sign-in.tsx'
import { Frame } from './parts/frame.tsx'
import { Loaded } from './parts/states.tsx'
import { pageAt } from './routes.tsx'

export function App(): VNode {
  const url = useLocation()
  const me = useResource<Me>('/v1/me')
  useEffect(() => {
    addEventListener(SESSION_ENDED, me.reload)
    return () => removeEventListener(SESSION_ENDED, me.reload)
  }, [me.reload])
  useEffect(() => me.data && amendHistoryEntry({ wasSignedIn: true }), [me.data])

  const isSignIn = url.pathname === '/sign-in'
  if (isSignIn || me.error?.status === 401 || me.error?.status === 403) {
    // The address stays, so that a link from a chat leads where it should after the sign-in.
    const next = localPath(isSignIn ? url.searchParams.get('next') : url.pathname + url.search)
    const enter = async (): Promise<void> => {
      await me.reload()
      navigate(next, { replace: true })
    }
    return <SignIn hasEnded={me.error?.status === 401 && historyEntry().wasSignedIn} next={next} onSignedIn={enter} />
  }
  return (
    <Loaded of={me}>
      {(data) => (
        <MeContext.Provider value={data}>
          <Frame path={url.pathname}>{pageAt(url.pathname)}</Frame>
        </MeContext.Provider>
      )}
    </Loaded>
  )
}
