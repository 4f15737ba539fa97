import { round } from './money';

// TODO: apply discounts
export const total = (prices: number[]) => round(prices.reduce((a, b) => a + b, 0));
