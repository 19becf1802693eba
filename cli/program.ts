import { Command, InvalidArgumentError, Option } from 'commander'
import manifest from '../package.json' with { type: 'json' }
import { addChangeCommands } from './commands/change.ts'
import { addDriftCommands } from './commands/drift.ts'
import { addGoverningCommands } from './commands/govern.ts'
import { addHookCommands } from './commands/hooks.ts'
import { addInspectCommands } from './commands/inspect.ts'
import { addOperationCommands } from './commands/operate.ts'
import { addRolloutCommands } from './commands/rollout.ts'
import { addSelfServiceCommands } from './commands/self-service.ts'
import { addSessionCommands } from './commands/session.ts'
import { configured, repeated } from './options.ts'

export const program = new Command('stackhand')
  .description('Event-driven changes to Nomad, Consul, Kubernetes and Control Plane, made with Pulumi')
  .version(manifest.version)
  .addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 drift or changes found, 3 awaits approval or promotion')

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError('It must be from 0 to 65535.')
  return Number(text)
}

program.commandsGroup('Changes:')
addChangeCommands(program)
program.commandsGroup('Templates, values and history:')
addSelfServiceCommands(program)
addRolloutCommands(program)
program.commandsGroup('Running jobs:')
addOperationCommands(program)
program.commandsGroup('Moving in:')
configured(program, 'import <folder>', 'write request files for what already runs; changes nothing')
  .addOption(
    new Option(
      '--tfstate <file>',
      "all that a Terraform or OpenTofu state manages; '-' reads standard input",
    ).conflicts(['namespace', 'allNamespaces', 'consulPrefix', 'jobs']),
  )
  .option('--stack <name>', 'with --tfstate, what to call the stack')
  .option('--alias <name>', 'with --tfstate, take the resources whose provider has this alias')
  .option('--namespace <name>', 'a Nomad namespace, with its jobs and policies; may be repeated', repeated)
  .addOption(new Option('--all-namespaces', 'every namespace, job and policy').conflicts('namespace'))
  .option('--consul-prefix <path>', 'a Consul prefix, with all keys under it; may be repeated', repeated)
  .option('--jobs <path>', 'your job files, or a folder to look for them in; may be repeated', repeated)
  .option('--target <name>', 'the target to read from, if the config has several')
  .addOption(
    new Option('--secrets <how>', 'leave out what looks secret, or write it to secrets/, or like the rest')
      .choices(['skip', 'private', 'plain'])
      .default('skip'),
  )
  .action(async (folder, options) =>
    options.tfstate === undefined
      ? (await import('./commands/import.ts')).importRunning(folder, options)
      : (await import('./commands/import-terraform.ts')).importTerraform(folder, options),
  )
program
  .command('adopt <folder>')
  .description('apply each request file in a folder, but only if it takes over and changes nothing')
  .action(async (folder) => (await import('./commands/adopt.ts')).adopt(folder))
program.commandsGroup('Drift:')
addDriftCommands(program)
program.commandsGroup('Requests and stacks:')
addInspectCommands(program)
program.commandsGroup('Guard rails:')
addGoverningCommands(program)
addSessionCommands(program)
addHookCommands(program)
const policy = program.command('policy').description("work with the config's rules")
configured(policy, 'test <file>', 'try the rules on a request file')
  .option('--target <name>', 'override what the file says')
  .option('--stack <name>', 'override what the file says')
  .option('--as <person>', 'the requester, with the roles and groups that the config gives them')
  .option('--channel <name>', 'how it arrives, such as mcp; the default is api')
  .option('--json', 'print JSON')
  .action(async (file, options) => (await import('./commands/policy.ts')).testPolicy(file, options))

// These load on demand, so that the commands above start without the server's libraries.
program.commandsGroup('Running stackhand:')
program
  .command('demo')
  .description('watch a real change go from webhook to callback')
  .action(async () => (await import('./commands/demo.ts')).demo())
program
  .command('dev')
  .description('run the API and a worker, on a sandbox or on your own cluster')
  .option('--config <file>', 'use these targets and a local Redis that keeps its data, instead of a sandbox')
  .option('--port <number>', 'the default is 8700, or any free one', port)
  .addOption(
    new Option('--allow-callback <url>', 'for the sandbox; may be repeated').argParser(repeated).conflicts('config'),
  )
  .addOption(new Option('--vault', 'add Vault, and the Terraform providers, to the sandbox').conflicts('config'))
  .option('--no-examples', 'leave the sandbox empty')
  .action(async (options) => (await import('./commands/dev.ts')).dev(options))
configured(program, 'init', 'write a config and keys from NOMAD_ADDR, CONSUL_HTTP_ADDR and their kin')
  .option('--target <name>', 'what to call the cluster', 'main')
  .option('--force', 'overwrite the config')
  .action(async (options) => (await import('./commands/init.ts')).init(options))
configured(program, 'doctor', 'check Node, Pulumi, Redis, the state backend and each target').action(async (options) =>
  (await import('./commands/doctor.ts')).doctor(options),
)
configured(program, 'serve', 'run the API')
  .option('--port <number>', 'the port to listen on', port, 8700)
  .option('--host <address>', 'the address to listen on', '127.0.0.1')
  .action(async (options) => (await import('./commands/serve.ts')).serve(options))
configured(program, 'worker', 'run changes and send callbacks')
  .option(
    '--target <name>',
    'take only this target, and do without the credentials of others; may be repeated',
    repeated,
  )
  .option('--drain', 'exit when there is nothing to do')
  .option('--port <number>', 'serve /healthz and /readyz on it', port)
  .option('--host <address>', 'the address on which --port listens', '127.0.0.1')
  .action(async (options) => (await import('./commands/worker.ts')).worker(options))

const token = program.command('token').description('manage API tokens, directly in Redis')
configured(token, 'create <name>', 'print a new token')
  .option(
    '--role <role>',
    'admin, operator, approver, requester, viewer, or one in the config; may be repeated',
    repeated,
  )
  .option('--group <team>', 'a team that the token belongs to; may be repeated', repeated)
  .option('--expires <duration>', 'how long the token is valid; by default it never expires')
  .action(async (name, options) => (await import('./commands/token.ts')).createToken(name, options))
configured(token, 'list', 'list names, roles, IDs and makers').action(async (options) =>
  (await import('./commands/token.ts')).listTokens(options),
)
configured(token, 'revoke <name-or-id>', 'revoke one token by its ID, or every token of a name').action(
  async (name, options) => (await import('./commands/token.ts')).revokeTokens(name, options),
)
configured(program, 'passphrase', 'print the passphrase with which the pulumi CLI reads the state').action(
  async (options) => (await import('./commands/token.ts')).printPassphrase(options),
)

program.commandsGroup('Backups and keys:')
const maintenance = (): Promise<typeof import('./commands/maintenance.ts')> => import('./commands/maintenance.ts')
configured(program, 'backup <file>', 'write tokens, history and the audit log to an encrypted file').action(
  async (file, options) => (await maintenance()).backup(file, options),
)
configured(program, 'restore <file>', 'fill an empty Redis from a backup, then rebuild').action(async (file, options) =>
  (await maintenance()).restore(file, options),
)
configured(program, 'rebuild', 'restore stacks, their documents and their claims from the state backend').action(
  async (options) => (await maintenance()).rebuildStacks(options),
)
configured(program, 'rotate-key', 'with STACKHAND_KEY=NEW,OLD, encrypt everything again with NEW').action(
  async (options) => (await maintenance()).rotate(options),
)
