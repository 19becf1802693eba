import { certificateSigningRequest } from './request.ts'
import { certificateSigningRequestList } from './request-list.ts'
import { certificateSigningRequestPatch } from './request-patch.ts'

export const resources = (['v1', 'v1beta1'] as const).flatMap((version) => [
  certificateSigningRequest(version),
  certificateSigningRequestList(version),
  certificateSigningRequestPatch(version),
])
