/** The version in package.json. The build writes it. */
export declare const VERSION: string;
