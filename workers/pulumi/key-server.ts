import { randomBytes, timingSafeEqual } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'

/** Answers Vault's `transit/decrypt` on loopback with the state's key. Gives the engine's settings for finding it. */
export async function serveKey(
  currentKey: () => Promise<string> | string | undefined,
): Promise<Record<string, string>> {
  const token = randomBytes(32).toString('hex')
  const server = createServer(async (request, response) => {
    request.resume()
    const given = Buffer.from(String(request.headers['x-vault-token']))
    const isEngine = given.length === token.length && timingSafeEqual(given, Buffer.from(token))
    const key = isEngine ? await currentKey() : undefined
    response.writeHead(key ? 200 : 403, { 'content-type': 'application/json' })
    response.end(JSON.stringify(key ? { data: { plaintext: key } } : { errors: ['permission denied'] }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { VAULT_SERVER_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, VAULT_SERVER_TOKEN: token }
}
