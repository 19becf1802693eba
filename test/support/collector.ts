import { loadSync } from '@grpc/proto-loader'
import { listen } from './listeners.ts'

const decode = loadSync('test/support/otlp.proto', { longs: Number }).Traces.Export.requestDeserialize
const plain = (pairs = []) => Object.fromEntries(pairs.map(({ key, value }) => [key, value.text ?? value.number]))

/** Receives OTLP over HTTP, as an OpenTelemetry Collector would. */
export async function startCollector() {
  const [spans, calls] = [[], []]
  const url = await listen((request, body, response) => {
    calls.push({ path: request.url, headers: request.headers, text: body.toString() })
    for (const { resource, scopeSpans } of decode(body).resourceSpans) {
      for (const span of scopeSpans.flatMap((scope) => scope.spans)) {
        const [trace, id, parent] = [span.traceId, span.spanId, span.parentSpanId].map((id) => id?.toString('hex'))
        const service = plain(resource.attributes)['service.name']
        spans.push({
          trace,
          id,
          parent,
          service,
          name: span.name,
          failed: span.status?.code === 2,
          ...plain(span.attributes),
        })
      }
    }
    response.writeHead(200, { 'content-type': 'application/x-protobuf' }).end()
  })
  /** Each span of a trace, as the names from its root down to it. */
  function paths(trace) {
    const pathOf = (span) => {
      const parent = spans.find(({ id }) => id === span.parent)
      return parent ? `${pathOf(parent)} > ${span.name}` : span.name
    }
    return [...new Set(spans.filter((span) => span.trace === trace).map(pathOf))].sort()
  }
  return { url, spans, calls, paths }
}
