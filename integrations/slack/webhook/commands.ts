import { didYouMean } from '../../../core/input/suggest.ts'
import { checked } from '../../../core/input/validate.ts'
import { describeFreeze } from '../../../core/model/freeze.ts'
import { type Change, isFinal } from '../../../core/model/record.ts'
import { keptObjectsOf } from '../../../core/render/text.ts'
import { badRequest, StackhandError } from '../../../core/util/errors.ts'
import { own, type Properties } from '../../../core/util/json.ts'
import { isReadableStack, stackExists } from '../../../services/stacks/current.ts'
import { freezing } from '../../../services/stacks/freezes.ts'
import {
  cancelRequest,
  getRequest,
  getTemplate,
  liftFreeze,
  listFreezes,
  listRequests,
  previewDestroy,
  setFreeze,
} from '../../../services/use-cases.ts'
import { button, buttons, code, say } from '../blocks.ts'
import { openForm } from './form.ts'
import { type Answer, ask, type Interaction } from './interaction.ts'
import { showRecent, showRequest, showStack, showTemplates } from './views.ts'
import type { Option, Words } from './words.ts'

interface Command {
  usage: string
  does: string
  /** How many arguments it takes, at least and at most. */
  args: [number, number]
  takesValues?: true
  options?: Option[]
  run(interaction: Interaction, words: Words, slash: string): Promise<Answer>
}

const MANY = Number.POSITIVE_INFINITY
const REPLAY_WINDOW_MS = 600_000

const COMMANDS: Record<string, Command> = {
  help: {
    usage: '',
    does: 'this list',
    args: [0, MANY],
    async run(_interaction, _words, slash) {
      const lines = Object.entries(COMMANDS).flatMap(([verb, { usage, does }]) => [
        `${slash} ${verb} ${usage}`,
        `    ${does}`,
      ])
      return { message: say('Quote a value that has spaces. Any change takes --reason "…".', ...code(lines)) }
    },
  },
  templates: {
    usage: '[TEMPLATE]',
    does: "the templates that you may use, or one's parameters",
    args: [0, 1],
    run: async (interaction, { args: [name] }) => ({ message: await showTemplates(interaction, name) }),
  },
  new: {
    usage: 'TEMPLATE [STACK] [key=value …] [--target NAME] [--ttl 8h]',
    does: 'makes a stack; without values, it opens a form',
    args: [0, 2],
    takesValues: true,
    options: ['target', 'ttl', 'reason'],
    async run(interaction, { args: [name, stack], values, options }) {
      if (name === undefined) return { message: await showTemplates(interaction) }
      const template = await getTemplate(interaction, name)
      if (Object.keys(values).length === 0) return openForm(interaction, template, { stack, ...options })
      if (stack === undefined) throw badRequest('give the new stack a name, after the template')
      // A template is a whole state, so on a stack that exists it would put the other values back to their defaults.
      return queued(
        await ask(interaction, { stack, template: name, parameters: withSecrets(values), ...options, ifRevision: 0 }),
      )
    },
  },
  set: {
    usage: 'STACK key=value …',
    does: "changes only these values; key.secret=NAME names a secret in stackhand's config",
    args: [1, 1],
    takesValues: true,
    options: ['ttl', 'reason'],
    async run(interaction, { args: [stack], values, options }) {
      if (Object.keys(values).length === 0) throw badRequest('give at least one key=value')
      return queued(await ask(interaction, { stack, set: withSecrets(values), ...options }))
    },
  },
  status: {
    usage: '[STACK or REQUEST]',
    does: 'how it stands; by itself, what is open and your latest requests',
    args: [0, 1],
    async run(interaction, { args: [name] }) {
      const show = name === undefined ? showRecent : isRequest(name) ? showRequest : showStack
      return { message: await show(interaction, name ?? '') }
    },
  },
  check: {
    usage: 'STACK',
    does: 'looks for drift',
    args: [1, 1],
    run: async (interaction, { args: [stack] }) => queued(await ask(interaction, { stack, action: 'check' })),
  },
  rollback: {
    usage: 'STACK [REVISION]',
    does: 'applies the previous revision, or this one',
    args: [1, 2],
    options: ['reason'],
    run: async (interaction, { args: [stack, revision], options }) =>
      queued(await ask(interaction, { stack, action: 'rollback', revision, ...options })),
  },
  restart: {
    usage: 'STACK [--resource JOB] [--group NAME]',
    does: "restarts a job's allocations a few at a time",
    args: [1, 1],
    options: ['resource', 'group', 'reason'],
    run: async (interaction, { args: [stack], options }) =>
      queued(await ask(interaction, { stack, action: 'restart', ...options })),
  },
  scale: {
    usage: 'STACK COUNT [--resource JOB] [--group NAME] [--for 2h]',
    does: 'overrides the count of a group; "none" clears that',
    args: [2, 2],
    options: ['resource', 'group', 'for', 'reason'],
    run: async (interaction, { args: [stack, count], options }) =>
      queued(await ask(interaction, { stack, action: 'scale', count: count === 'none' ? null : count, ...options })),
  },
  dispatch: {
    usage: 'STACK [key=value …] [--resource JOB] [--payload TEXT]',
    does: 'runs a parameterized job with these meta values',
    args: [1, 1],
    takesValues: true,
    options: ['resource', 'payload', 'reason'],
    run: async (interaction, { args: [stack], values: meta, options }) =>
      queued(await ask(interaction, { stack, action: 'dispatch', meta, ...options })),
  },
  extend: {
    usage: 'STACK DURATION',
    does: 'lets it live this long from now, such as 8h',
    args: [2, 2],
    options: ['reason'],
    run: async (interaction, { args: [stack, ttl], options }) =>
      queued(await ask(interaction, { stack, ttl, ...options })),
  },
  destroy: {
    usage: 'STACK',
    does: 'deletes all its resources, once you confirm',
    args: [1, 1],
    options: ['reason'],
    async run(interaction, { args: [name = ''], options: { reason = '' } }) {
      const { id, revision, target, removals } = await previewDestroy(interaction, name)
      const values = [name, id, revision, interaction.key, Buffer.from(reason.slice(0, 300)).toString('base64url')]
      const choices = buttons(button('destroy', 'Destroy it', values, 'danger'), button('keep', 'Keep it', [name]))
      const doomed = code(removals.map((one) => describeRemoval(one.name, one.change)))
      return { message: say(`Destroy ${name} on ${target}?`, ...doomed, ...choices) }
    },
  },
  cancel: {
    usage: 'REQUEST or STACK',
    does: "stops a request, or a stack's latest open one",
    args: [1, 1],
    async run(interaction, { args: [name = ''] }) {
      const candidates = isRequest(name)
        ? [await getRequest(interaction, name)]
        : (await listRequests(interaction, { stack: name, limit: 50, brief: true })).items
      const record = candidates.find(({ status }) => isRequest(name) || !isFinal(status))
      if (!record) throw new StackhandError('not_found', `"${name}" has no open request`)
      await firstTime(interaction, () => cancelRequest(interaction, record.id))
      return { message: say(`The ${record.action} of ${record.stack} (${record.id}) is being cancelled.`) }
    },
  },
  freeze: {
    usage: '[STACK or --target NAME] [--for 2h] REASON',
    does: 'holds all changes; by itself, lists the freezes',
    args: [0, MANY],
    options: ['target', 'for', 'reason'],
    async run(interaction, { args, options }) {
      if (args.length + Object.keys(options).length === 0) return showFreezes(interaction)
      // It would be taken for the reason, and the whole target frozen.
      if (options.target !== undefined && args[0] && (await isReadableStack(interaction, args[0]))) {
        throw badRequest('name a stack or a --target, not both; a reason that starts with a stack goes in --reason "…"')
      }
      const place = options.target === undefined ? await placeNamed(interaction, args.shift() ?? '') : {}
      if (!options.reason && args.length === 0) throw badRequest('say why, after the name')
      const fields = checked(freezing, { reason: args.join(' '), ...place, ...options })
      const freeze = await firstTime(interaction, () => setFreeze(interaction, fields))
      return {
        message: say(`🧊 ${fields.stack ?? fields.target} is ${describeFreeze(freeze)} (${freeze.id})`),
        isPublic: true,
      }
    },
  },
  unfreeze: {
    usage: 'FREEZE',
    does: 'ends the freeze with this ID',
    args: [1, 1],
    async run(interaction, { args: [id = ''] }) {
      const { reason } = await liftFreeze(interaction, id)
      return { message: say(`${interaction.access.name} has lifted the freeze: ${reason}`), isPublic: true }
    },
  },
}

export const isVerb = (verb: string): boolean => Object.hasOwn(COMMANDS, verb)

/** `slash` is the command's name in this workspace. */
export async function runCommand(interaction: Interaction, words: Words, slash: string): Promise<Answer> {
  const { verb, args, values, options } = words
  const command = own(COMMANDS, verb)
  if (!command) {
    throw badRequest(`there is no command "${verb}"${didYouMean(verb, Object.keys(COMMANDS)) || `; try ${slash} help`}`)
  }
  const [least, most] = command.args
  const isFit =
    args.length >= least &&
    args.length <= most &&
    (command.takesValues || Object.keys(values).length === 0) &&
    Object.keys(options).every((option) => command.options?.includes(option as Option))
  if (!isFit) throw badRequest(`write it as ${slash} ${verb} ${command.usage}, and quote a value that has spaces`)
  return command.run(interaction, words, slash)
}

const isRequest = (name: string): boolean => /^req_[a-z0-9]{20,}$/.test(name)

function describeRemoval(name: string, change: Change | undefined): string {
  if (change?.kept) return `○ forget ${name} (kept)`
  const kept = change ? keptObjectsOf(change) : []
  return `- delete ${name}${kept.length > 0 ? ` (kept: ${kept.join(', ')})` : ''}`
}

function queued(request: string): Answer {
  return { request, message: say(`Queued as ${request}. A message will follow it here.`) }
}

function withSecrets(values: Record<string, string>): Properties {
  return Object.fromEntries(
    Object.entries(values).map(([name, value]) =>
      name.endsWith('.secret') ? [name.slice(0, -'.secret'.length), { secret: value }] : [name, value],
    ),
  )
}

/** For what has no idempotency key, and would do harm if it were replayed. */
async function firstTime<Result>({ store, key }: Interaction, action: () => Promise<Result>): Promise<Result> {
  if (await store.receipts.isFirst(key, REPLAY_WINDOW_MS)) return action()
  throw badRequest('this very command has come before')
}

/** A stack's name wins over a target's, which --target can still name. */
async function placeNamed(interaction: Interaction, name: string): Promise<{ stack: string } | { target: string }> {
  const isTarget = own(interaction.config.targets, name) && !(await stackExists(interaction, name))
  return isTarget ? { target: name } : { stack: name }
}

async function showFreezes(interaction: Interaction): Promise<Answer> {
  const lines = (await listFreezes(interaction)).map(
    (freeze) => `${freeze.id}  ${freeze.stacks} on ${freeze.targets}: ${describeFreeze(freeze)}`,
  )
  return { message: say(lines.length > 0 ? 'These freezes hold now:' : 'Nothing is frozen.', ...code(lines)) }
}
