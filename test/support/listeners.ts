import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { afterFile } from './stackhand.ts'

/** An HTTP server on loopback, stopped after the test file. `handle` gets the request, its body and the response. */
export async function listen(handle) {
  const server = createServer(async (request, response) => {
    await handle(request, await buffer(request), response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterFile(() => {
    server.closeAllConnections()
    server.close()
  })
  return `http://127.0.0.1:${server.address().port}`
}

/** Stands in front of a real server, so that a test can hold, break or count the calls to it. */
export async function startProxy(upstream) {
  const holds = []
  const proxy = {
    calls: [],
    /** While set, gives the answer instead of the server. */
    fault: undefined,
    /** Holds the next matching call, `before` it reaches the server or `after` the server has acted on it. */
    hold(pattern, when) {
      const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()]
      holds.push({ pattern, when, reached, released })
      return { reached: reached.promise, release: () => released.resolve(true), drop: () => released.resolve(false) }
    },
  }
  proxy.address = await listen(async (request, body, response) => {
    const call = `${request.method} ${request.url}`
    proxy.calls.push(call)
    if (proxy.fault) return proxy.fault(response)
    const index = holds.findIndex(({ pattern }) => pattern.test(call))
    const [held] = index < 0 ? [] : holds.splice(index, 1)
    const passes = (when) => {
      if (held?.when !== when) return true
      held.reached.resolve()
      return held.released.promise
    }
    if (!(await passes('before'))) return response.destroy()
    const own = (pairs) => Object.fromEntries(pairs.filter(([name]) => name.startsWith('x-')))
    const answer = await fetch(upstream + request.url, {
      method: request.method,
      headers: own(Object.entries(request.headers)),
      body: body.length > 0 ? body : undefined,
    })
    const text = await answer.text()
    if (!(await passes('after'))) return response.destroy()
    return response.writeHead(answer.status, own([...answer.headers])).end(text)
  })
  return proxy
}
