/** `ui/dashboard/main.tsx` and its styles, bundled. The build writes them. */
export declare const DASHBOARD_SCRIPT: string;
export declare const DASHBOARD_STYLE: string;
