import type { ComponentChildren, VNode } from 'preact'
import { Button } from './button.tsx'

export interface Column<Row> {
  title: string
  cell(row: Row): ComponentChildren
  /** `lead` names the row; `long` takes the room that is left; `named` repeats its title on a phone, which has no heads. */
  kind?: 'lead' | 'long' | 'named' | 'actions'
}

/** A column with one button in each row. `label` says to a screen reader what it acts on. */
export function actionColumn<Row>(text: string, label: (row: Row) => string, onClick: (row: Row) => void): Column<Row> {
  const cell = (row: Row): VNode => (
    <Button kind="quiet" label={label(row)} onClick={() => onClick(row)}>
      {text}
    </Button>
  )
  return { title: 'Actions', kind: 'actions', cell }
}

export function Table<Row>({ columns, rows }: { columns: Column<Row>[]; rows: Row[] }): VNode {
  return (
    <table>
      <thead>
        <tr>
          {columns.map(({ title, kind }) => (
            <th key={title} scope="col">
              <span class={kind === 'actions' ? 'unseen' : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, at) => (
          <tr key={at}>
            {columns.map(({ title, cell, kind }) => (
              <td key={title} class={kind} data-title={title}>
                {cell(row) || null}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}
