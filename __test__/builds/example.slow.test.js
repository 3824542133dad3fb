'use strict'

const assert = require('node:assert/strict')
const { test } = require('node:test')
const { emissions, summarize } = require('squad-observe')
const { runBuild } = require('../../examples/build.js')
const { assertValid } = require('../support/build.js')
const { run, runJson } = require('../support/command.js')
const { onUnix } = require('../support/needs.js')
const { scratch } = require('../support/observer.js')
const { collect, pluck } = require('../support/values.js')

// The example calls bash.
test('the example build emits all twelve categories, and another process sees them', onUnix, async () => {
  const heard = []
  const summary = await runBuild(
    { enabled: true, strict: true, dir: scratch() },
    { waitMs: 0, onEmission: (emission) => heard.push(emission) },
  )
  const told = (event) => heard.filter((emission) => emission.event === event)

  heard.forEach(assertValid)
  assert.equal(new Set(heard.map(({ type }) => type)).size, 12)
  assert.deepEqual(pluck(told('session_started'), 'isInitializer'), [true, false, false])
  assert.deepEqual(pluck(told('feature_passed'), 'featureIndex'), [1, 2, 3, 4])
  assert.deepEqual(
    told('test_suite_completed').map(({ metadata }) => `${metadata.passed}/${metadata.total}`),
    ['1/1', '2/2', '2/2', '2/3', '3/3', '4/4'],
  )
  assert.deepEqual(
    heard
      .filter(({ type }) => type === 'error')
      .map(({ error, recovery }) => [error.message, recovery.outcome]),
    [
      ['1 of 3 tests failed', undefined],
      ['1 of 3 tests failed', 'recovered'],
    ],
  )
  assert.ok(heard.some(({ phase }) => phase === 'fixing'))
  assert.equal(told('git_init').length, 1)
  assert.deepEqual(
    told('git_commit').map(({ metadata }) => metadata.filesChanged),
    [2, 3, 3, 3, 3],
  )
  assert.equal(told('build_completed').length, 1)

  assert.deepEqual(await collect(emissions(summary.logPath)), heard)
  assert.deepEqual(await summarize(summary.logPath), summary)
  assert.deepEqual(await runJson(['status', summary.logPath]), summary.build)
  assert.match((await run(['status', summary.logPath])).stdout, /Completed: Cart[^]*4\/4 features \(100%\)/)
})
