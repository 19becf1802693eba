import { CPLN_CASES } from './conformance/cpln-cases.ts'
import { runConformance } from './conformance/suite.ts'
import { controlPlane } from './doubles/control-plane.ts'

const api = await controlPlane()

await runConformance(CPLN_CASES, { 'control-plane': { kind: 'cpln', api, block: api.block } })
