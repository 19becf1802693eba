import { existsSync, mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { decodeText } from '../../core/input/decode.ts'
import { NAME, NAME_RULE } from '../../core/model/identity.ts'
import { printable } from '../../core/render/text.ts'
import { badRequest } from '../../core/util/errors.ts'
import { unique } from '../../core/util/json.ts'
import { readBytes } from '../files.ts'
import { type Draft, type SideFiles, validName } from '../import/draft.ts'
import { someOf } from '../import/secrets.ts'
import { openConverter } from '../import/terraform/converter.ts'
import { removedBlocks, resourcesOf } from '../import/terraform/resources.ts'
import { type Choices, select } from '../import/terraform/selection.ts'
import { parseState } from '../import/terraform/state.ts'
import { writeRequest } from '../import/write.ts'
import { type ConfigOption, loadConfig, pickTarget } from '../settings.ts'
import { EXIT, inFile, paint, print, printAside } from '../terminal.ts'

interface Options extends ConfigOption, Choices {
  tfstate: string
  stack?: string
  target?: string
}

/** Writes the request for all that a Terraform state manages, and the blocks that make Terraform let go of it. */
export async function importTerraform(folder: string, options: Options): Promise<void> {
  const { tfstate, alias, secrets } = options
  const { lineage, outputs, instances } = inFile(tfstate, () => parseState(decodeText(readBytes(tfstate))))
  const stack = options.stack ?? validName(['terraform', lineage.slice(0, 8), alias].filter(Boolean).join('.'))
  if (!NAME.test(stack)) throw badRequest(`--stack ${NAME_RULE}`)
  if (instances.length === 0) throw badRequest('the state manages nothing; is it that of the right workspace?')
  const file = join(folder, `${stack}.yaml`)
  if (existsSync(file)) return print(`${file} is there already; to write it again, delete it and its files first`)

  const target = pickTarget(loadConfig(options, []).config, options.target)
  const { config, folder: configFolder } = loadConfig(options, [target])
  const converter = await openConverter(config, configFolder, target)
  const { taken, left } = await select(instances, converter, options).finally(converter.close)
  const going = instances.filter((instance) => !left.has(instance))

  async function draft(files: SideFiles): Promise<Draft> {
    files.plain('removed.tf', removedBlocks(unique(going.map(({ block }) => block)), stack))
    const remarks = [...taken].flatMap(([{ address }, { note }]) => (note ? `${address}: ${note}` : []))
    return { resources: resourcesOf(instances, taken, files, secrets), notes: remarks.sort() }
  }
  if (going.length > 0) {
    mkdirSync(folder, { recursive: true })
    for (const note of (await writeRequest(folder, target, { stack, draft })) ?? [])
      printAside(printable(`note: ${note}`))
    print(`${stack}: ${paint('added', 'written')}`)
  }
  for (const instance of instances.filter((one) => left.has(one)))
    print(`${printable(instance.address)}: ${paint('removed', 'skipped')}: ${printable(left.get(instance) ?? '')}`)
  if (outputs.length > 0)
    printAside(printable(`note: outputs are not taken, since a state has only their values: ${someOf(outputs)}`))
  print(`${going.length} of ${instances.length} resources taken, ${left.size} skipped`)
  if (going.length > 0)
    print(`next: read the files, then "stackhand adopt ${folder}", then give Terraform ${stack}.removed.tf`)
  if (left.size > 0) process.exitCode = EXIT.failed
}
