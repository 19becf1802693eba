import { registryFor } from '../../stacks/terraform/provider.ts'
import { consul } from '../support/servers.ts'
import { QUIET, startStackhand } from '../support/stackhand.ts'
import { ownVault, pluginTarget, providersNamed } from '../support/terraform.ts'
import { runCases } from './conformance/suite.ts'
import { runSweep } from './sweep/sweep.ts'
import { runIdentities } from './terraform/identities.ts'
import { caseOf } from './terraform/kinds.ts'
import { runLocalTypes } from './terraform/local-types.ts'
import { pluginKinds } from './terraform/scene.ts'

const [vault, providers] = await Promise.all([ownVault(), providersNamed('vault', 'consul', 'random', 'tls')])
const app = await startStackhand({ providers, targets: { test: pluginTarget(vault, QUIET) } })
const { items } = await app.get('/v1/providers')
const schemas = Object.fromEntries(items.map(({ name, schema }) => [name, schema]))
const registry = registryFor(Object.fromEntries(items.map((one) => [one.name, one])), schemas)
const kinds = await pluginKinds({ vault, consul }, registry, schemas)

// Its provider cannot import a binding rule.
const importable = kinds.filter(({ type }) => type !== 'consul_acl_binding_rule')
runCases(app, 'test', importable.map(caseOf))
runSweep(app, kinds, { test: {} })
runLocalTypes(app)
runIdentities(app, { vault, consul })
