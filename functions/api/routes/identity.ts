import { z } from 'zod'
import { tokenSchema } from '../../../core/model/record.ts'
import { sessionSchema } from '../../../services/access/sessions.ts'
import { meSchema, newToken } from '../../../services/access/tokens.ts'
import * as useCases from '../../../services/use-cases.ts'
import { get, pageOf, post } from '../route.ts'

export const identityRoutes = [
  get('/v1/me', {
    useCase: useCases.whoAmI,
    summary: 'Says who the caller is and what they may do',
    response: meSchema,
  }),
  get('/v1/roles', {
    useCase: useCases.listRoles,
    summary: 'Lists the names of the roles that a token can have',
    response: pageOf(z.string()),
  }),
  get('/v1/tokens', {
    useCase: useCases.listTokens,
    summary: 'Lists API tokens, without the tokens themselves',
    response: pageOf(tokenSchema),
  }),
  post('/v1/tokens', {
    useCase: useCases.createToken,
    summary: 'Makes an API token, which is shown only this once',
    body: newToken,
    response: z.object({ id: z.string(), token: z.string() }),
  }),
  post('/v1/tokens/:name/revoke', {
    useCase: useCases.revokeTokens,
    summary: 'Revokes the token with this ID, or every token of this name',
    response: z.object({ revoked: z.int() }),
  }),
  get('/v1/sessions', {
    useCase: useCases.listSessions,
    summary: 'Lists who is signed in to the console',
    response: pageOf(sessionSchema),
  }),
  post('/v1/sessions/:name/end', {
    useCase: useCases.endSessions,
    summary: 'Ends the session with this ID, or every session of this name or address',
    response: z.object({ ended: z.int() }),
  }),
]
