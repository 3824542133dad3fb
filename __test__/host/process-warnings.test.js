'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { host } = require('../support/host.js')
const { event, usage } = require('../support/observer.js')
const { configured, project } = require('../support/project.js')
const { receiver } = require('../support/receivers.js')

/** The codes of the process warnings that a host prints. It must end well. */
async function printed(main, options) {
  const { code, stderr } = await host(main, options).ended
  assert.equal(code, 0, stderr)
  return [...stderr.matchAll(/\[SQUAD_OBSERVE_(\w+)\] Warning: /g)].map(([, name]) => name.toLowerCase())
}

const misspelt = () => configured({ budget: { perBatchUSD: 1 } })

describe('a warning of a loss that nobody listens to', { concurrency: 2 }, () => {
  for (const ending of ['close', 'exit', 'nothing']) {
    test(`is printed once by a host that ends at once with ${ending}`, async () => {
      const main = async (how) => {
        const observer = createObserver()
        if (how === 'close') await observer.close()
        if (how !== 'nothing') process.exit()
      }
      assert.deepEqual(await printed(main, { cwd: misspelt(), argument: ending }), ['bad_config'])
    })
  }

  test('is printed once for each kind, over all batches, and no other warning is', async (t) => {
    const refusing = await receiver(t, (_request, response) => response.writeHead(400).end())
    const main = async (webhook) => {
      const budget = { perAgentUsd: 0.001, action: 'abort' }
      const observer = createObserver({ dir: 'a-file/logs', budget, export: { webhook } })
      for (const agent of ['Ripley', 'Dallas']) {
        observer.record(agent, agent, usage({ model: 'unlisted' }))
        observer.record(agent, agent, usage())
        observer.record(agent, agent, event('session.usage_info', { currentTokens: 99, tokenLimit: 100 }))
        observer.publish({})
        await observer.startBatch()
      }
      await observer.close()
      observer.record('Kane', 's', usage())
    }
    const codes = await printed(main, { cwd: project({ 'a-file': '' }), argument: refusing.url })
    assert.deepEqual(codes.toSorted(), [
      'budget_unenforced',
      'budget_unmeasured',
      'export_failed',
      'invalid_emission',
      'log_unwritable',
      'observer_closed',
    ])
  })

  test("is printed when a batch's id is in use, since its budget starts anew", async () => {
    const main = async () => {
      await createObserver({ batchId: 'nightly' }).flush()
      await createObserver({ batchId: 'nightly' }).close()
    }
    assert.deepEqual(await printed(main), ['batch_unavailable'])
  })

  test('is printed once by the functions that read logs', async () => {
    const main = async () => {
      await cleanup()
      await cleanup()
    }
    assert.deepEqual(await printed(main, { cwd: misspelt() }), ['bad_config'])
  })

  test('obeys NODE_NO_WARNINGS, at the exit too', async () => {
    const env = { NODE_NO_WARNINGS: '1' }
    assert.deepEqual(await printed(() => createObserver(), { cwd: misspelt(), env }), [])
  })
})

test('a listener takes the place of a process warning, even in a host that ends at once', async () => {
  const main = () => createObserver().on('warning', ({ code }) => say(code))
  const { said, stderr } = await host(main, { cwd: misspelt() }).ended
  assert.deepEqual([said, stderr], [['bad_config'], ''])
})

test('the table takes the place of a process warning, until the table has ended', async () => {
  const main = async () => {
    const observer = createObserver({ display: true })
    await observer.close()
    observer.record('Kane', 's', usage())
  }
  const { stderr } = await host(main, { cwd: project({ '.squad/config.json': '{' }) }).ended
  assert.match(stderr, /! config\.json: it is not valid JSON/)
  assert.deepEqual(stderr.match(/SQUAD_OBSERVE_\w+/g), ['SQUAD_OBSERVE_OBSERVER_CLOSED'])
})
