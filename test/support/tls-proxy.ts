import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { request as forward } from 'node:http'
import { createServer } from 'node:https'
import { pipeline } from 'node:stream'
import { makeCertificates } from './certificates.ts'
import { afterFile, scratchFolder } from './clean-up.ts'

/** Ends TLS in front of a server, as a load balancer does: it keeps `Host`, and adds `X-Forwarded-Proto`. */
export async function startTlsProxy(upstream) {
  const { cert, key } = (await makeCertificates(scratchFolder())).server
  const server = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (request, response) => {
    const headers = { ...request.headers, 'x-forwarded-proto': 'https' }
    const onward = forward(upstream + request.url, { method: request.method, headers }, (answer) =>
      pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {}),
    )
    request.pipe(onward).on('error', () => response.destroy())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterFile(() => {
    server.closeAllConnections()
    server.close()
  })
  return `https://127.0.0.1:${server.address().port}`
}
