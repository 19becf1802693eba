import { domain } from './domain.ts'

export const resources = [domain]
