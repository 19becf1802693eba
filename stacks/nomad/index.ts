import { aclPolicy } from './acl-policy.ts'
import { aclToken } from './acl-token.ts'
import { getJob } from './get-job.ts'
import { job } from './job.ts'
import { namespace } from './namespace.ts'

export const resources = [job, namespace, aclPolicy, aclToken]
export const dataSources = [getJob]
