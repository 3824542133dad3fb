'use strict'

// Webhooks for people: the bodies of Slack, Discord and Teams, and `watch --webhook`.

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { assertFails, run, watch } = require('../support/command.js')
const { assertRefused, event, observe, until, usage } = require('../support/observer.js')
const { receiver } = require('../support/receivers.js')
const { pluck } = require('../support/values.js')

const BAIT = '@everyone <!channel> <@U1> [x](https://evil.test) www.evil.test discord.gg/x *b* <at>Al</at>'

/** Each checks a body as the service's documentation describes it, and gives its lines. */
const services = {
  slack({ text, mrkdwn, blocks: [{ type, text: section }, ...more] }) {
    assert.deepEqual(
      [mrkdwn, type, section.type, section.text, more],
      [false, 'section', 'plain_text', text, []],
    )
    assert.ok(text.length <= 3000 && !/[<>]/.test(text))
    return text.split('\n')
  },
  discord({ content, allowed_mentions: mentions }) {
    assert.deepEqual(mentions, { parse: [] })
    assert.ok(content.length <= 2000 && !/(?<!\\)[*<[`]/.test(content))
    return content.split('\n')
  },
  teams(body) {
    const [{ contentType, content }] = body.attachments
    const types = [body.type, contentType, content.type]
    assert.deepEqual(types, ['message', 'application/vnd.microsoft.card.adaptive', 'AdaptiveCard'])
    assert.ok(JSON.stringify(body).length < 28_000)
    return content.body.map(({ type, inlines: [piece] }) => {
      assert.deepEqual([type, piece.type], ['RichTextBlock', 'TextRun'])
      return piece.text
    })
  },
}

const linesAt = ({ requests }, format) => requests.flatMap(({ body }) => services[format](JSON.parse(body)))

for (const format of Object.keys(services)) {
  test(`${format} gets a sentence for each item, within its size, with no mention or link`, async (t) => {
    const [live, later] = [await receiver(t), await receiver(t)]
    const options = {
      export: { webhook: { url: live.url, format }, content: true },
      budget: { perAgentTokens: 1000 },
    }
    const { observer, log } = observe(t, options)
    for (let number = 0; number < 60; number++) observer.record(`${BAIT} ${number}`, `s${number}`, usage())
    observer.record('Ripley', 's', event('user.message'))
    observer.record('Ripley', 's', event('session.error', { message: BAIT }))
    await observer.close()
    const lines = linesAt(live, format)
    assert.equal(lines.filter((line) => line.includes('has reached its budget')).length, 60)
    assert.match(
      lines.at(-1),
      /^batch: The batch finished after .*, with 61 agents and a cost of .*\$0\.1680; Ripley failed: /,
    )
    assert.ok(live.requests.length > 1)
    assert.doesNotMatch(lines.join('\n'), /@|:\/\/|\]\(|www\.|discord\.gg/)

    await run(['export', log, '--webhook', later.url, '--format', format, '--kinds', 'summary'])
    assert.match(linesAt(later, format).join('\n'), /^batch: The batch finished .*; Ripley failed\.$/)
  })
}

test('an unknown format is refused, by the name that it was given under', async () => {
  assertRefused({ export: { webhook: { url: 'http://127.0.0.1:1', format: 'irc' } } }, /format.*slack/)
  await assertFails(['watch', '--webhook', 'http://127.0.0.1:1', '--format', 'irc'], 2, /--format: .*slack/)
  await assertFails(['watch', '--content'], 2, /--webhook/)
})

test('watch posts what happens from its start on, each thing once, and at last the summary', async (t) => {
  const hook = await receiver(t)
  const { observer, record, log } = observe(t, { budget: { perAgentTokens: 1000 } })
  for (const each of [event('user.message'), usage(), event('session.error')])
    observer.record('Old', 'o', each)
  await observer.flush()
  const command = watch(t, [log, '--json', '--webhook', `${hook.url}/hook`])
  await command.seen(({ agents }) => agents.length === 1)
  const permissionRequest = { kind: 'shell', fullCommandText: 'rm hush' }
  record(event('user.message'), usage(), event('permission.requested', { requestId: 'r', permissionRequest }))
  await until(() => hook.items().some(({ kind }) => kind === 'alert'))
  record(event('permission.completed', { requestId: 'r' }), event('session.error', { message: 'hush' }))
  await observer.close()
  const { code, stderr } = await command.ended
  assert.deepEqual([code, stderr], [0, ''])
  const items = hook.items()
  assert.deepEqual(pluck(items, 'kind'), ['budget', 'alert', 'alert', 'summary'])
  assert.deepEqual(pluck(pluck(items.slice(1, 3), 'data'), 'message'), [
    'Ripley needs permission.',
    'Ripley failed.',
  ])
  assert.ok(!JSON.stringify(items).includes('hush'))
})

test('watch posts each request of every live batch, and a quick failure in a reopened one', async (t) => {
  const hook = await receiver(t)
  const earlier = observe(t, { batchId: 'nightly' })
  const { dir } = earlier
  earlier.record(usage())
  await earlier.observer.close()
  observe(t, { batchId: 'first', dir }).record(event('user.message'))
  const command = watch(t, [
    '--dir',
    dir,
    '--json',
    '--webhook',
    `${hook.url}/hook`,
    '--kinds',
    'alert',
    '--content',
  ])
  await command.seen(({ agents }) => agents.length === 1)
  const told = (count) => until(() => hook.items().length === count)

  const { record } = observe(t, { batchId: 'second', dir })
  const ask = (id) =>
    event('permission.requested', { requestId: id, permissionRequest: { fullCommandText: id } })
  record(event('user.message'), ask('rm'))
  await told(1)
  record(event('permission.completed', { requestId: 'rm' }), ask('push'))
  await told(2)
  const reopened = observe(t, { batchId: 'nightly', dir })
  reopened.record(event('user.message'), event('session.error', { message: 'No key' }))
  await reopened.observer.close()
  await told(3)
  assert.deepEqual(pluck(pluck(hook.items(), 'data'), 'activity'), ['rm', 'push', 'No key'])
})

test('watch says so when its webhook refuses, without the secret part of the URL', async (t) => {
  const hook = await receiver(t, (_, response) => response.writeHead(400).end())
  const { observer, record, log } = observe(t)
  record(usage())
  await observer.close()
  const { code, stderr } = await run(['watch', log, '--webhook', `${hook.url}/services/hush`])
  assert.deepEqual([code, stderr.includes('hush')], [0, false])
  assert.match(stderr, /1 item not delivered: .*400/)
})
