import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect, createServer as createTcpServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { afterFile } from './clean-up.ts'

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
    /** The calls that can change something. */
    writes: [],
    /** While set, gives the answer instead of the server. */
    fault: undefined,
    /** Holds the next matching call with `text` in its body, `before` it reaches the server or `after` the server has acted on it. */
    hold(pattern, when, text = '') {
      const [reached, released] = [Promise.withResolvers(), Promise.withResolvers()]
      holds.push({ pattern, text, when, reached, released })
      return { reached: reached.promise, release: () => released.resolve(true), drop: () => released.resolve(false) }
    },
  }
  proxy.address = await listen(async (request, body, response) => {
    const call = `${request.method} ${request.url}`
    proxy.calls.push(call)
    if (isWrite({ method: request.method, url: request.url, body })) proxy.writes.push(call)
    if (proxy.fault) return proxy.fault(response)
    // An answer is passed on whole, so there can be no stream.
    if (request.url.startsWith('/v1/event/stream')) return response.writeHead(501).end()
    const index = holds.findIndex(
      ({ pattern, text }) => pattern.test(call) && body.includes(text) && !readsKeys(request.url, body),
    )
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

/** Passes on bytes, and so streams too. It can be cut, and counts what it carries. */
export async function startRelay(upstream) {
  const { port, protocol } = new URL(upstream)
  const open = new Set()
  const relay = {
    isCut: false,
    /** The first line of each HTTP request. */
    calls: [],
    /** The last request of each connection that has not been answered yet, or is a stream. */
    waiting: () => [...open].flatMap(({ waitsFor }) => waitsFor ?? []),
    cut() {
      relay.isCut = true
      for (const socket of open) socket.destroy()
    },
    mend() {
      relay.isCut = false
    },
  }
  const server = createTcpServer((socket) => {
    if (relay.isCut) return socket.destroy()
    const onward = connect(Number(port), '127.0.0.1')
    open.add(socket)
    const end = () => {
      open.delete(socket)
      socket.destroy()
      onward.destroy()
    }
    for (const side of [socket, onward]) side.on('error', end).on('close', end)
    socket.on('data', (chunk) => {
      const [, call] = /^([A-Z]+ \S+) HTTP/.exec(chunk.toString('latin1')) ?? []
      if (call) relay.calls.push(call)
      socket.waitsFor = call ?? socket.waitsFor
    })
    onward.on('data', () => {
      if (!socket.waitsFor?.includes('/event/stream')) socket.waitsFor = undefined
    })
    return socket.pipe(onward).pipe(socket)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterFile(() => {
    relay.cut()
    server.close()
  })
  relay.address = `${protocol}//127.0.0.1:${server.address().port}`
  return relay
}

/** A receiver of callbacks, which keeps those about stacks. */
export async function startInbox() {
  const all = []
  const url = await listen((request, body, response) => {
    all.push({ path: request.url, ...JSON.parse(body) })
    response.writeHead(204).end()
  })
  const about = (stack, path = '/') =>
    all
      .filter((message) => message.path === path && message.type.startsWith('stack.') && message.data.stack === stack)
      .sort((a, b) => a.timestamp.localeCompare(b.timestamp))
  const types = (stack) => about(stack).map(({ type }) => type.slice('stack.'.length))
  return { url, about, types }
}

/** Consul takes a transaction as a PUT, even if it only reads. */
const readsKeys = (url, body) => url.startsWith('/v1/txn') && JSON.parse(body).every(({ KV }) => KV?.Verb === 'get')

/** Some calls with a body only compute something. */
export const isWrite = ({ method, url, body }) =>
  method !== 'GET' && !readsKeys(url, body) && !/\/(parse|plan|authorize)(\?|$)/.test(url)
