import { program } from '../../cli/program.ts'
import { code, table } from './markdown.ts'

/** An option that this many commands explain alike is explained once. */
const COMMON = 4

const leavesOf = (command) => command.commands.flatMap((one) => (one.commands.length > 0 ? leavesOf(one) : one))
const topOf = (command) => (command.parent === program ? command : topOf(command.parent))
const nameOf = (command) =>
  command.parent === program ? command.name() : `${nameOf(command.parent)} ${command.name()}`

export function cliBlocks() {
  const [help, commands] = [program.createHelp(), leavesOf(program)]
  const explain = (option) => `${code(option.flags)}: ${help.optionDescription(option)}`
  const uses = Map.groupBy(
    commands.flatMap(({ options }) => options),
    explain,
  )
  const isCommon = (option) => uses.get(explain(option)).length >= COMMON
  const row = (command) => {
    const usage = [nameOf(command), command.usage().replace('[options]', '').trim()].join(' ').trim()
    const common = command.options.filter(isCommon).map(({ long }) => code(long))
    const own = command.options.filter((option) => !isCommon(option)).map(explain)
    return [code(usage), command.description(), [...own, common.join(' ')].filter(Boolean).join('<br>')]
  }
  const groups = [...Map.groupBy(commands, (command) => topOf(command).helpGroup())].map(
    ([title, members]) =>
      `## ${title.replace(':', '')}\n\n${table(['Command', 'Does', 'Options'], members.map(row))}\n`,
  )
  const shared = [...uses.values()].flatMap(([option]) =>
    isCommon(option) ? [[code(option.flags), help.optionDescription(option)]] : [],
  )
  return { commands: [...groups, '## Common options\n', table(['Option', 'Meaning'], shared)].join('\n') }
}
