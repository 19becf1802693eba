import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import type { SignInOptions } from '../../../auth/protocol.ts'
import { ApiError, get, post } from '../lib/api.ts'
import { navigate, useLocation } from '../lib/location.ts'
import { useAction } from '../lib/use-action.ts'
import { useResource } from '../lib/use-resource.ts'
import { capital } from '../lib/words.ts'
import { Button } from '../parts/button.tsx'
import { Field } from '../parts/field.tsx'
import { useTitle } from '../parts/page.tsx'
import { Failure, Notice } from '../parts/states.tsx'

const LOOPBACK = ['127.0.0.1', 'localhost', '[::1]']

interface SignInProps {
  next: string
  /** Whether this tab has had a session. */
  hasEnded?: boolean
  onSignedIn(): Promise<void>
}

export function SignIn({ next, hasEnded, onSignedIn }: SignInProps): VNode {
  useTitle('Sign in')
  const { data: options, error } = useResource<SignInOptions>('/auth/options')
  const [token, setToken] = useState('')
  const action = useAction()
  const signIn = (given: string): Promise<void> =>
    action.run(() => post('/auth/token', { token: given }).then(requireSession).then(onSignedIn))

  const linked = new URLSearchParams(useLocation().hash.slice(1)).get('token')
  useEffect(() => {
    if (!linked) return
    navigate(location.pathname + location.search, { replace: true })
    // That is for `stackhand dev`. Elsewhere, a link could sign someone in as its sender.
    if (LOOPBACK.includes(location.hostname)) void signIn(linked)
  }, [linked])

  function submit(event: Event): void {
    event.preventDefault()
    void signIn(token)
  }
  const oidc = options?.oidc
  return (
    <main class="door">
      <form class="card flow" onSubmit={submit}>
        <img src="/assets/icon.svg" alt="" width="36" height="36" />
        <h1>Sign in to stackhand</h1>
        <Failure error={error} />
        {hasEnded && (
          <Notice tone="warn" title="Your session has ended">
            Sign in again to go on where you were.
          </Notice>
        )}
        {options?.problem && (
          <Notice tone="bad" title="The sign-in failed">
            {options.problem}
          </Notice>
        )}
        {oidc && (
          <>
            <a class="button primary" href={`${oidc.url}?${new URLSearchParams({ next })}`}>
              Sign in with {oidc.label}
            </a>
            <p class="or">or</p>
          </>
        )}
        <Field
          label="API token"
          isSecret
          value={token}
          onChange={setToken}
          error={action.error && (action.error.status === 400 ? 'Paste a token here' : capital(action.error.message))}
          hint="An admin makes one under Tokens, or with “stackhand token create”."
        />
        <Button kind={oidc ? 'plain' : 'primary'} isBusy={action.isBusy}>
          Sign in with the token
        </Button>
      </form>
    </main>
  )
}

/** A browser drops a cookie without a word, such as a Secure one that comes over plain HTTP. */
async function requireSession(): Promise<void> {
  await get('/v1/me').catch((error: ApiError) => {
    const message = "the browser did not keep the session's cookie; allow cookies, and use stackhand's public address"
    throw error.status === 401 ? new ApiError(401, { message }) : error
  })
}
