import { setFlagsFromString } from 'node:v8'

/**
 * Most of a request's code runs once, so by default V8 would still be compiling it after thousands of requests, and
 * would take the processor from each of them to do so. This costs about 10 MB.
 */
export function compileEarly(): void {
  setFlagsFromString('--always-sparkplug --invocation-count-for-turbofan=100')
}
