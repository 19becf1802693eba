import { StackhandError } from '../../core/errors.ts'
import { shapeOf } from '../../core/input/shape.ts'
import { formatPath } from '../../core/paths.ts'
import { compare } from '../../stacks/compare.ts'
import { fromMarked } from '../../stacks/language/values.ts'
import type { Live, ReadContext } from '../../stacks/resource.ts'
import { type Entry, instanceOf, resourceOf } from '../state/entry.ts'
import { liveInputs } from './marking.ts'

/** Reads what was just written, since a server may ignore a field that its version or edition lacks. */
export async function readBack(written: Entry, context: ReadContext): Promise<Live> {
  const resource = resourceOf(written)
  const live = await resource.read(instanceOf(written), context)
  if (!live) throw new StackhandError('conflict', 'the server took the write, but the object is not there')
  const lost = compare(shapeOf(resource.inputs), liveInputs(resource, written, live), fromMarked(written.inputs))
  if (lost.length === 0) return live
  const places = lost.map(({ path }) => formatPath(path)).join(', ')
  const cause = 'its version or edition may lack that, or someone else has changed it just now'
  throw new StackhandError('unsupported', `the server took the write, but did not store ${places} as given; ${cause}`)
}
