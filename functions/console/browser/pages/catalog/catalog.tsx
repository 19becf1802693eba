import type { VNode } from 'preact'
import type { Page as Items } from '../../../../../core/model/record.ts'
import type { TemplateView } from '../../../../../services/stacks/templates.ts'
import { route } from '../../lib/api.ts'
import { useResource } from '../../lib/use-resource.ts'
import { count } from '../../lib/words.ts'
import { Page } from '../../parts/page.tsx'
import { Empty, Loaded } from '../../parts/states.tsx'

export function CatalogPage(): VNode {
  const templates = useResource<Items<TemplateView>>('/v1/templates')
  return (
    <Page title="Catalog" lead="Pick what you need. You see exactly what it makes before anything happens.">
      <Loaded of={templates}>
        {({ items }) =>
          items.length === 0 ? (
            <div class="card">
              <Empty title="No templates for you">
                Whoever runs stackhand lists them in its config, and lets your role use them.
              </Empty>
            </div>
          ) : (
            <ul class="tiles">
              {items.map(({ name, version, description, parameters, ttl }) => (
                <li key={name} class="card">
                  <h2>
                    <a href={route`/catalog/${name}`}>{name}</a>
                  </h2>
                  <p>{description}</p>
                  <p class="muted">
                    {count(Object.keys(parameters).length, 'setting')}
                    {ttl && ` · lives for ${ttl}`} · version {version}
                  </p>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Page>
  )
}
