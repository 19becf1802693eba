import { z } from 'zod'
import { GROUP_NAME, GROUP_RULE } from '../model/identity.ts'
import { isTrustworthy, parseHttpUrl } from './allow-list.ts'

export const groups = z.array(z.string().regex(GROUP_NAME, GROUP_RULE)).default([])
export const patterns = z.array(z.string().min(1)).min(1).default(['*'])
export const headerValue = z.string().regex(/^[\x20-\x7e]*$/, 'must be one line of printable ASCII')
export const httpUrl = z.string().refine(parseHttpUrl, 'must be an http or https URL without a password')
export const httpsUrl = z.string().refine(isTrustworthy, 'must be an https URL')
