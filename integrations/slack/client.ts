import type { WebAPICallError, WebClient } from '@slack/web-api'
import type { SlackSettings } from '../../core/config/hooks.ts'
import { messageOf } from '../../core/util/errors.ts'
import { retryAfter } from '../../core/util/retry-after.ts'
import { ServiceError } from '../../core/util/service-error.ts'

const TEMPORARY = [
  'ratelimited',
  'rate_limited',
  'internal_error',
  'fatal_error',
  'service_unavailable',
  'request_timeout',
]

/** Makes one call, once. Retries are the delivery queue's business. */
export async function callSlack<Reply>(
  { botToken, apiUrl }: SlackSettings,
  timeout: number,
  call: (client: WebClient) => Promise<Reply>,
): Promise<Reply> {
  const { default: sdk } = await import('@slack/web-api')
  const client = new sdk.WebClient(botToken, {
    slackApiUrl: apiUrl,
    timeout,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => fetch(url, init),
    logLevel: sdk.LogLevel.ERROR,
  })
  return call(client).catch((error: WebAPICallError) => {
    if (error instanceof sdk.WebAPIRateLimitedError) {
      throw new ServiceError('Slack asks for a pause', { retryAfterMs: error.retryAfter * 1000 })
    }
    if (!(error instanceof sdk.WebAPIPlatformError)) {
      const downForMs = error instanceof sdk.WebAPIHTTPError ? retryAfter(error.headers['retry-after']) : 0
      throw new ServiceError(`Slack cannot be reached: ${messageOf(error)}`, { downForMs })
    }
    const reason = error.data.error
    throw new ServiceError(`Slack refuses the call: ${reason}`, { reason, final: !TEMPORARY.includes(reason) })
  })
}
