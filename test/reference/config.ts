import { gitHostSchema } from '../../core/config/git-hooks.ts'
import { configSchema } from '../../core/config/schema.ts'
import { shapeOf } from '../../core/input/shape.ts'
import { code, table, typeOf } from './markdown.ts'

const hasFields = (shape) =>
  Boolean(shape?.properties || (shape && hasFields(shape.items ?? shape.additionalProperties)))

function settingsOf(shape, path, isRequired = false) {
  if (shape.refused) return []
  if (shape.description || !hasFields(shape)) return [{ path, shape, isRequired }]
  if (shape.items) return settingsOf(shape.items, `${path}[]`)
  const fields = Object.entries(shape.properties ?? {})
  return [
    ...fields.flatMap(([name, field]) => settingsOf(field, `${path}.${name}`, shape.required?.includes(name))),
    ...(shape.additionalProperties ? settingsOf(shape.additionalProperties, `${path}.NAME`) : []),
  ]
}

export const SETTINGS = [
  ...Object.entries(shapeOf(configSchema).properties).flatMap(([name, shape]) => settingsOf(shape, name)),
  // Its repositories are as GitHub's.
  ...settingsOf(shapeOf(gitHostSchema.omit({ repositories: true })), 'hooks.HOST'),
]

/** Each setting stands under the longest of these that it begins with. */
const BLOCKS = [
  '',
  'targets.NAME.',
  'targets.NAME.nomad.',
  'targets.NAME.consul.',
  'targets.NAME.kubernetes.',
  'targets.NAME.cpln.',
  'providers.NAME.',
  'people.NAME.',
  'oidc[].',
  'roles.NAME[].',
  'console.',
  'policy[].',
  'freezes[].',
  'hooks.slack.',
  'hooks.github.',
  'hooks.github.repositories.NAME.',
  'hooks.HOST.',
  'hooks.NAME.',
  'notify[].',
  'wake[].',
  'limits.',
  'retention.',
]

function row({ path, shape, isRequired }, prefix) {
  const usual = Array.isArray(shape.default) ? shape.default.join(', ') : shape.default
  const hasDefault = ![undefined, ''].includes(usual) && typeof usual !== 'object'
  const most = shape.maximum < Number.MAX_SAFE_INTEGER ? `, up to ${shape.maximum}` : ''
  const type = hasFields(shape)
    ? `list of ${code(`{ ${Object.keys(shape.items.properties).join(', ')} }`)}`
    : typeOf(shape)
  return [
    code(path.slice(prefix.length)),
    type + most,
    isRequired ? 'required' : hasDefault ? code(usual) : '',
    shape.description,
  ]
}

export function configBlocks() {
  const block = (prefix) => {
    const own = SETTINGS.filter(({ path }) => BLOCKS.findLast((start) => path.startsWith(start)) === prefix)
    const rows = own.map((setting) => row(setting, prefix))
    return table([prefix ? code(prefix) : 'Setting', 'Type', 'Default', 'Meaning'], rows)
  }
  return Object.fromEntries(BLOCKS.map((prefix) => [prefix || 'general', block(prefix)]))
}
