import { describe } from 'vitest'
import { approving } from './approving.ts'
import { changing } from './changing.ts'
import { following } from './following.ts'
import { listing } from './listing.ts'
import { recovering } from './recovering.ts'
import { requesting } from './requesting.ts'
import { rollingOut } from './rolling-out.ts'
import { startScene } from './scene.ts'
import { serving } from './serving.ts'
import { signingIn } from './signing-in.ts'
import { tending } from './tending.ts'

// One file, so that all share one stackhand and one browser. The last of them run without its worker.
const scene = await startScene()

describe('signing in', () => signingIn(scene))
describe('a developer', () => requesting(scene))
describe('an approver', () => approving(scene))
describe('after a failure', () => recovering(scene))
describe('whoever changes a stack', () => changing(scene))
describe('whoever follows a stack', () => following(scene))
describe('however it is served', () => serving(scene))
describe('rollouts', () => rollingOut(scene))
describe('whoever is on call', () => tending(scene))
describe('lists', () => listing(scene))
