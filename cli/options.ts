import type { Command } from 'commander'

/** A command that reads the config. */
export function configured(parent: Command, name: string, description: string): Command {
  const help = 'the default is STACKHAND_CONFIG, then ./stackhand.yaml'
  return parent.command(name).description(description).option('--config <file>', help)
}

/** A command that can print its answer as JSON. */
export function reporting(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).option('--json', 'print JSON')
}

/** Collects the values of an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value]
}
