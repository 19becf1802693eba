import { mapValues, own, type Properties } from '../../core/util/json.ts'
import { memoize } from '../../core/util/memoize.ts'
import type { DataSource } from '../provider/resource.ts'
import { pluginOf } from './plugin-api.ts'
import type { Rules } from './rules.ts'
import { objectType, type TypeSchema } from './schema.ts'
import { attributesSchema, inputsSchema } from './shapes.ts'
import { toConfig, toPlain } from './values.ts'

export function pluginDataSource(type: string, schema: TypeSchema, rules: Rules): DataSource {
  const { fields, description = '' } = schema
  const shapes = memoize(() => ({ inputs: inputsSchema(fields, rules), outputs: attributesSchema(fields, rules) }))
  return {
    type,
    description,
    get inputs() {
      return shapes(schema).inputs
    },
    get outputs() {
      return shapes(schema).outputs
    },
    async read(inputs, context) {
      const attributes = await pluginOf(context).readData(type, toConfig(fields, inputs))
      const plain = toPlain(objectType(fields), attributes) as Properties
      return mapValues(fields, (_, name) => own(plain, name) ?? own(inputs, name) ?? null)
    },
  }
}
