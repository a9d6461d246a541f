// OmniVision's OV7670 camera at 24 MHz: RGB565, RGB555 and YUV 4:2:2, at VGA or scaled down, mirrored or flipped.
// It has no window, exposure or colour matrix.
using System;
using System.Collections.Generic;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Ov7670 : I2cChip, ISensorPart
    {
        public Ov7670()
        {
            Feed = new Feed(this, "pictures");
            Reset();
        }

        public Feed Feed { get; }

        public double FrameRate => (registers[ClockRate] & 0x40) != 0 ? 30 : 30.0 / ((registers[ClockRate] & 0x3F) + 1);

        public override void Reset()
        {
            Array.Clear(registers);
            (registers[0x0A], registers[0x0B], registers[0x1C], registers[0x1D]) = (0x76, 0x73, 0x7F, 0xA2); // who it is
            (registers[ClockRate], registers[Mirror], registers[LineBuffer]) = (0x80, 0x01, 0x0D);
            (registers[Com13], registers[Com15], registers[Downsampling]) = (0x88, 0xC0, 0x11);
        }

        // The bytes of each line.
        public byte[][] Frame()
        {
            var scene = Feed.IsLoaded ? Feed.Picture() : new byte[Width * Height * 3];
            var (across, down) = (registers[Com3] & 0x04) != 0 ? (1 << (registers[Downsampling] & 3), 1 << (registers[Downsampling] >> 4 & 3))
                : (registers[Com7] & 0x10) != 0 ? (2, 2) : (1, 1);
            var lines = new byte[Height / down][];
            for(var y = 0; y < lines.Length; y++)
            {
                var line = new List<byte>();
                for(var x = 0; x < Width; x += 2 * across)
                {
                    Encode(line, Mean(scene, x, y * down, across, down), Mean(scene, x + across, y * down, across, down));
                }
                lines[y] = line.ToArray();
            }
            return lines;
        }

        protected override int AddressMask => 0xFF;

        protected override void WriteRegister(int register, byte value)
        {
            registers[register] = value;
            if(register == Com7 && (value & 0x80) != 0)
            {
                Reset();
            }
        }

        private (int R, int G, int B) Mean(byte[] scene, int left, int top, int across, int down)
        {
            left = (registers[Mirror] & 0x20) != 0 ? Width - across - left : left;
            top = (registers[Mirror] & 0x10) != 0 ? Height - down - top : top;
            var (r, g, b, count) = (0, 0, 0, across * down);
            for(var i = 0; i < count; i++)
            {
                var at = 3 * ((top + i / across) * Width + left + i % across);
                (r, g, b) = (r + scene[at], g + scene[at + 1], b + scene[at + 2]);
            }
            return ((r + count / 2) / count, (g + count / 2) / count, (b + count / 2) / count);
        }

        private void Encode(List<byte> line, params (int R, int G, int B)[] pair)
        {
            if((registers[Com7] & 0x04) != 0)
            {
                foreach(var (r, g, b) in pair)
                {
                    var word = (registers[Com15] & 0x30) == 0x30 ? r >> 3 << 10 | g >> 3 << 5 | b >> 3 : r >> 3 << 11 | g >> 2 << 5 | b >> 3;
                    line.Add((byte)(word >> 8));
                    line.Add((byte)word);
                }
                return;
            }
            var luma = Array.ConvertAll(pair, pixel => 0.299 * pixel.R + 0.587 * pixel.G + 0.114 * pixel.B);
            var u = 128 + 0.564 * (pair[0].B + pair[1].B - luma[0] - luma[1]) / 2;
            var v = 128 + 0.713 * (pair[0].R + pair[1].R - luma[0] - luma[1]) / 2;
            (u, v) = (registers[Com13] & 1) != 0 ? (v, u) : (u, v);
            foreach(var value in (registers[LineBuffer] & 0x08) != 0 ? new[] { u, luma[0], v, luma[1] } : new[] { luma[0], u, luma[1], v })
            {
                line.Add((byte)Math.Clamp(Math.Round(value), 0, 255));
            }
        }

        private const int Width = 640, Height = 480;
        private const int Com3 = 0x0C, ClockRate = 0x11, Com7 = 0x12, Mirror = 0x1E, LineBuffer = 0x3A, Com13 = 0x3D, Com15 = 0x40, Downsampling = 0x72;
    }
}
