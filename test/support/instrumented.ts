// The `stackhand` command, bundled for the tests together with the means to make a worker fail.
import './halting.ts'
import '../chaos/without-recovery.ts'

await import('../../cli/main.ts')
