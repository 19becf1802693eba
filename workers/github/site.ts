import type { Repository } from '../../core/config/hooks.ts'
import type { Config } from '../../core/config/schema.ts'
import type { Hold } from '../../core/store/errands.ts'
import type { Store } from '../../core/store/store.ts'
import type { GitHub } from './client.ts'
import type { Files } from './files.ts'

/** One repository, during a turn at one of its errands. */
export interface Site {
  /** As the config spells it. */
  name: string
  repository: Repository
  github: GitHub
  files: Files
  config: Config
  store: Store
  hold: Hold
}
