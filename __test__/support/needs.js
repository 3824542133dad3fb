'use strict'

// Options that skip a test on a machine that lacks what it needs.

const { spawnSync } = require('node:child_process')

const onUnix = { skip: process.platform === 'win32' }
const onLinux = { skip: process.platform !== 'linux' }

/** Needs a program, which must answer to `flag`. */
function needs(program, flag = '--version') {
  return { skip: spawnSync(program, [flag]).status !== 0 && `${program} is not installed` }
}

module.exports = { needs, onLinux, onUnix }
