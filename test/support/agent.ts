import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { expect } from 'vitest'
import { afterFile } from './stackhand.ts'

/** The SDK's client. `call` and `refused` give a tool's text, and require that it is no error, or is one. */
export async function connectAgent(url, token, mode = 'auto') {
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } })
  const requestInit = { headers: { authorization: `Bearer ${token}` } }
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit }))
  afterFile(() => client.close())
  async function answer(name, input, wantsError) {
    const { content, isError = false } = await client.callTool({ name, arguments: input })
    expect(isError, content[0].text).toBe(wantsError)
    return content[0].text
  }
  const call = (name, input = {}) => answer(name, input, false)
  const digestOf = async (request) => /^digest: (\S+)$/m.exec(await call('plan', { request }))[1]
  const apply = async (request) => call('apply', { request, digest: await digestOf(request) })
  return { client, call, digestOf, apply, refused: (name, input) => answer(name, input, true) }
}
