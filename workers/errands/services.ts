import type { Service } from '../../core/store/errands.ts'
import { gitHubHandler } from '../github/handler.ts'
import { type ErrandParts, ErrandRunner } from './runner.ts'
import { tellSlack } from './slack.ts'

export function errandRunners(parts: ErrandParts): Record<Service, Pick<ErrandRunner, 'run'>> {
  return {
    slack: new ErrandRunner('slack', tellSlack, parts),
    github: new ErrandRunner('github', gitHubHandler(parts.config), parts),
  }
}
