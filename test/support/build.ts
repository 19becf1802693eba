import { join } from 'node:path'
import { bundle } from '../../infra/toolchain/build.js'
import { PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'

const folder = join(PACKAGE_ROOT, '.stackhand/instrumented')

export const INSTRUMENTED = join(folder, 'stackhand.js')

export const buildInstrumented = () => bundle({ stackhand: 'test/support/instrumented.ts' }, folder)
