// What `import … from 'stackhand'` gives.

export type { Change, Page, RequestEvent, RequestRecord, StackView, Status } from '../core/model/record.ts'
export type { RolloutRecord, RolloutRequest } from '../core/model/rollout.ts'
export { type ErrorCode, StackhandError } from '../core/util/errors.ts'
export { type Callback, verifyCallback } from './callback.ts'
export { Client } from './client.ts'
