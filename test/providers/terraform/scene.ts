import { fresh } from '../../support/servers.ts'
import { consulTypes, kubernetesLogin } from './consul-types.ts'
import { kindOf } from './kinds.ts'
import { prepareVault, vaultTypes } from './vault-types.ts'

/** Prepares both servers, and gives the kinds of all the types that are tried on them. */
export async function pluginKinds({ vault, consul }, registry, schemas) {
  const prepared = await prepareVault(vault)
  const [Name, Config] = [fresh(), kubernetesLogin(vault.address, prepared.certificates[0])]
  await consul.put('/v1/acl/auth-method', { Name, Type: 'kubernetes', Config })
  const kindsOf = (types, { resources }, api) =>
    Object.entries(types).map(([type, description]) =>
      kindOf(type, description, { resource: registry.resource(type), schema: resources[type], api }),
    )
  return [
    ...kindsOf(vaultTypes(vault, prepared), schemas.vault, vault),
    ...kindsOf(consulTypes(consul, Name, Config), schemas.consul, consul),
  ]
}
