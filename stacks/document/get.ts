import { z } from 'zod'
import { Problems } from '../../core/input/problems.ts'
import { fieldsOf, shapeOf } from '../../core/input/shape.ts'
import { validate } from '../../core/input/validate.ts'
import { shortType } from '../../core/model/pulumi.ts'
import type { Properties } from '../../core/util/json.ts'
import { memoize } from '../../core/util/memoize.ts'
import { existing } from '../provider/api.ts'
import { objectName } from '../provider/fields.ts'
import { type DataSource, defineDataSource, type Resource, readableIn } from '../provider/resource.ts'
import { withOutputs } from '../provider/values.ts'

/** The inputs that say where to look, which an ID does not. */
const PLACE = ['datacenter', 'namespace', 'partition']

/** What `get` makes of a resource: a data source that reads one of its objects by import ID. */
export const getterOf = memoize((resource: Resource): DataSource => {
  const [inputs, outputs] = [resource.inputs, resource.outputs].map((schema) => (schema as z.ZodObject).shape)
  const place = PLACE.filter((field) => fieldsOf(shapeOf(resource.inputs)).includes(field))
  return defineDataSource({
    type: resource.type,
    description: resource.description,
    inputs: z.strictObject({
      id: objectName,
      state: z.strictObject(Object.fromEntries(place.map((field) => [field, objectName.optional()]))).default({}),
    }),
    outputs: z.object({ ...inputs, ...outputs }),
    isStandIn: resource.isStandIn,

    async read({ id, state }, context) {
      const named = { id, ...(await resource.identity.parseImportId?.(id, state, context)) }
      // Only the defaults are wanted here; what is required is about to be read.
      const given = validate(resource.inputs, { ...state, ...named.inputs }, new Problems())
      const inputs: Properties = { ...(await resource.fields.defaults?.(given, context)), ...given }
      const live = await resource.read({ outputs: {}, ...named, inputs }, context)
      const found = existing(live?.objects.length ? live : undefined, `${shortType(resource.type)} with the ID "${id}"`)
      return { ...(withOutputs(found.inputs, readableIn(resource, found.outputs)) as Properties), id: named.id }
    },
  })
})
