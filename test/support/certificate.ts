import { generateKeyPairSync, sign } from 'node:crypto';

/** A self-signed certificate for a host name or else for 127.0.0.1, in DER by hand so that no key is stored and no program is needed. */
export function certify(host?: string): { key: string; cert: string } {
  const der = (tag: number, ...parts: Buffer[]): Buffer => {
    const body = Buffer.concat(parts);
    const size = body.length;
    const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
    return Buffer.concat([Buffer.from([tag, ...length]), body]);
  };
  const hex = (text: string): Buffer => Buffer.from(text, 'hex');
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const ecdsaWithSha256 = hex('300a06082a8648ce3d040302');
  const name = der(0x30, der(0x31, der(0x30, hex('0603550403'), der(0x0c, Buffer.from('test')))));
  const validity = der(0x30, der(0x17, Buffer.from('200101000000Z')), der(0x18, Buffer.from('99991231235959Z')));
  const subject = host ? der(0x82, Buffer.from(host)) : der(0x87, hex('7f000001'));
  const names = der(0xa3, der(0x30, der(0x30, hex('0603551d11'), der(0x04, der(0x30, subject)))));
  const key = publicKey.export({ type: 'spki', format: 'der' });
  const signed = der(0x30, hex('a003020102020101'), ecdsaWithSha256, name, validity, name, key, names);
  const whole = der(0x30, signed, ecdsaWithSha256, der(0x03, hex('00'), sign('sha256', signed, privateKey)));
  return {
    key: privateKey.export({ type: 'pkcs8', format: 'pem' }) as string,
    cert: `-----BEGIN CERTIFICATE-----\n${whole.toString('base64').replace(/.{64}(?!$)/g, '$&\n')}\n-----END CERTIFICATE-----\n`,
  };
}
