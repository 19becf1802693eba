import { expect, test } from 'vitest'
import { Redactor } from '../../core/crypto/secrets.ts'

const SECRETS = ['hunter2', 'hunter2-and-more', 'abcd', 'pä😀ß "w"/', 'first line\n  second line', 123456]

test.each([0, 3000])('a secret is hidden in each of its forms, among %i others', (others) => {
  const redactor = new Redactor()
  redactor.learn([SECRETS, Array.from({ length: others }, (_, n) => `hunter-${n}!`)])
  const recalled = new Redactor()
  recalled.recall(redactor.export([]))
  for (const [text, cleaned] of [
    ['', ''],
    ['hunter hunter3 abc ábcd', 'hunter hunter3 abc ábcd'],
    ['abcd', '[secret]'],
    ['hunter2-and-more, hunter2-and, xabcd', '[secret], [secret]-and, x[secret]'],
    ['got pä😀ß "w"/ as 1234567', 'got [secret] as [secret]7'],
    [JSON.stringify(SECRETS[3]), '"[secret]"'],
    [`?q=${encodeURIComponent(SECRETS[3])}&${btoa('hunter2')}`, '?q=[secret]&[secret]'],
    ['near "second line"', 'near "[secret]"'],
    ['hunter-2999!', others ? '[secret]' : 'hunter-2999!'],
  ])
    expect([redactor.clean(text), recalled.clean(text)]).toEqual([cleaned, cleaned])
})
