import { aclPolicy } from './acl-policy.ts'
import { aclRole } from './acl-role.ts'
import { aclToken } from './acl-token.ts'
import { catalogEntry } from './catalog-entry.ts'
import * as acl from './data/acl.ts'
import * as catalog from './data/catalog.ts'
import * as health from './data/health.ts'
import * as kv from './data/keys.ts'
import * as operator from './data/operator.ts'
import { keyPrefix } from './key-prefix.ts'
import { keys } from './keys.ts'
import { node } from './node.ts'
import { preparedQuery } from './prepared-query.ts'
import { service } from './service.ts'

export const resources = [keys, keyPrefix, node, service, catalogEntry, preparedQuery, aclPolicy, aclRole, aclToken]
export const dataSources = [kv, catalog, health, acl, operator].flatMap((group) => Object.values(group))
