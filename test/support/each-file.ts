import { afterAll } from 'vitest'
import { cleanUpFile } from './stackhand.ts'

afterAll(cleanUpFile)
