import { getKeys } from './get-keys.ts'
import { keyPrefix } from './key-prefix.ts'
import { keys } from './keys.ts'
import { node } from './node.ts'
import { service } from './service.ts'

export const resources = [keys, keyPrefix, node, service]
export const dataSources = [getKeys]
