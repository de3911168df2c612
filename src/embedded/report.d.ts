/** `ui/report/main.tsx` and its styles, bundled. The build writes them. */
export declare const REPORT_SCRIPT: string;
export declare const REPORT_STYLE: string;
