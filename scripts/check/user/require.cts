import observe = require('squad-observe')

export const tokens: number = observe.createObserver().snapshot().totals.inputTokens
